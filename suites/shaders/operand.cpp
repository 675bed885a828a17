#include "suites/shaders/operand.h"

#include "platform/fp16.h"

namespace shohin::shader_test {
namespace {

constexpr size_t kOperandGroup = 32;
constexpr float kMaxCode = 127;

// Each 16 bytes hold their columns in this order.
size_t code_index(size_t index) {
  constexpr std::array<size_t, 16> kColumns = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
  return index / 16 * 16 + static_cast<size_t>(std::ranges::find(kColumns, index % 16) - kColumns.begin());
}

size_t fp16_index(size_t index, size_t width) {
  const size_t row = index / width;
  const size_t column = index % width;
  return ((row / 16 * (width / 16) + column / 16) * 16 + row % 16) * 16 + column % 16;
}

void expect_codes(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers,
                  std::vector<Expected> expected, size_t width) {
  const std::vector<int8_t> codes = rig.read<int8_t>(buffers.packed);
  const std::vector<float> steps = rig.read(buffers.steps);
  std::vector<float> actual(expected.size());
  std::vector<Expected> expected_steps;
  for (size_t first = 0; first < expected.size(); first += kOperandGroup) {
    const float step = steps[first / kOperandGroup * 2];
    Expected top{.kind = expected[first].kind};
    double sum = 0;
    for (size_t i = first; i < first + kOperandGroup; ++i) {
      actual[i] = step * static_cast<float>(codes[code_index(i)]);
      sum += codes[code_index(i)];
      top.value = std::max(top.value, std::abs(expected[i].value));
      top.bound = std::max(top.bound, expected[i].bound);
    }
    // A division may be off by 2.5 units in the last place.
    const Expected wanted_step = top * Expected{1.0 / kMaxCode, 3 * kFp32Error / kMaxCode};
    for (size_t i = first; i < first + kOperandGroup; ++i)
      expected[i].bound += (wanted_step.value + wanted_step.bound) / 2 + 8 * kFp32Error * top.value;
    const bool written = top.kind == Expected::Kind::kValue;
    expected_steps.push_back(written ? wanted_step : top);
    expected_steps.push_back(written ? Expected{step} * Expected{sum} : top);
  }
  expect_within(fmt::format("{}, int8 operand", shader), actual, expected, width);
  expect_within(fmt::format("{}, int8 steps and sums", shader), steps, expected_steps, 2 * width / kOperandGroup);
}

void expect_fp16(const Rig& rig, std::string_view shader, const Region& packed, std::vector<Expected> expected,
                 size_t width) {
  const std::vector<uint16_t> stored = rig.read<uint16_t>(packed);
  expected.resize(stored.size(), kUntouched);
  std::vector<float> actual(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    actual[i] = vulkan::glsl::FP16_HEADROOM * fp16_to_float(stored[fp16_index(i, width)]);
    const double size = std::abs(expected[i].value) + expected[i].bound;
    expected[i].bound += std::max(kFp16Error * size, vulkan::glsl::FP16_HEADROOM * kSmallestFp16);
  }
  expect_within(fmt::format("{}, FP16 operand", shader), actual, expected, width);
}

}  // namespace

vulkan::OperandBuffers input_operand(Rig& rig, std::vector<float>& values, size_t width, size_t form) {
  std::vector<float> squares(values.size() / kOperandGroup);
  for (size_t i = 0; i < values.size(); ++i) squares[i / kOperandGroup] += values[i] * values[i];
  vulkan::OperandBuffers buffers{.squares = rig.input(squares)};
  if (form == vulkan::kValuesForm || rig.mode() == Rig::Mode::kList) {
    buffers.values = rig.input(values);
  } else if (form == vulkan::kFp16Form) {
    std::vector<uint16_t> stored(round_up(values.size(), 16 * width), 0xffff);
    for (size_t i = 0; i < values.size(); ++i) {
      const float scaled = values[i] / vulkan::glsl::FP16_HEADROOM;
      const uint16_t fp16 = std::abs(scaled) < kSmallestFp16 ? 0 : float_to_fp16(scaled);
      stored[fp16_index(i, width)] = fp16;
      values[i] = vulkan::glsl::FP16_HEADROOM * fp16_to_float(fp16);
    }
    buffers.packed = rig.input(stored);
  } else {
    std::vector<int8_t> codes(values.size());
    std::vector<float> steps;
    for (size_t first = 0; first < values.size(); first += kOperandGroup) {
      float step = 0;
      for (size_t i = first; i < first + kOperandGroup; ++i) step = std::max(step, std::abs(values[i]) / kMaxCode);
      float sum = 0;
      for (size_t i = first; i < first + kOperandGroup; ++i) {
        const float code = std::round(values[i] / step);
        codes[code_index(i)] = static_cast<int8_t>(code);
        values[i] = step * code;
        sum += code;
      }
      steps.insert(steps.end(), {step, step * sum});
    }
    buffers.packed = rig.input(codes);
    buffers.steps = rig.input(steps);
  }
  return buffers;
}

vulkan::OperandBuffers output_operand(Rig& rig, size_t rows, size_t width) {
  const size_t groups = rows * width / kOperandGroup;
  return {rig.output(rows * width * sizeof(float)), rig.output(round_up(rows, 16) * width * sizeof(uint16_t)),
          rig.output(2 * groups * sizeof(float)), rig.output(groups * sizeof(float))};
}

void expect_operand(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers, size_t forms,
                    const std::vector<Expected>& expected, size_t width) {
  const std::vector<Expected> untouched(expected.size(), kUntouched);
  const auto in_form = [&](size_t form) -> const auto& { return (forms & form) != 0 ? expected : untouched; };
  expect_within(fmt::format("{}, FP32 operand", shader), rig.read(buffers.values), in_form(vulkan::kValuesForm), width);
  // The two packed forms share a buffer.
  if ((forms & vulkan::kCodesForm) != 0) return expect_codes(rig, shader, buffers, expected, width);
  expect_fp16(rig, shader, buffers.packed, in_form(vulkan::kFp16Form), width);
}

void expect_squares(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers,
                    const std::vector<Expected>& values, size_t width) {
  std::vector<Expected> sums(values.size() / kOperandGroup);
  for (size_t i = 0; i < values.size(); ++i) {
    Expected& sum = sums[i / kOperandGroup];
    sum = sum + values[i] * values[i];
    sum.kind = values[i].kind;
  }
  expect_within(fmt::format("{}, sums of squares", shader), rig.read(buffers.squares), sums, width / kOperandGroup);
}

}  // namespace shohin::shader_test
