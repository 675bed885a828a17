#include "suites/shaders/operand.h"

#include <numeric>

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

size_t fp16_index(size_t index, size_t width, size_t form) {
  const size_t row = index / width;
  const size_t column = index % width;
  if (form != vulkan::kFp16Form)
    return ((row / 8 * (width / 32) + column / 32) * 8 + row % 8) * 32 + column % 8 / 2 * 8 + column % 32 / 8 * 2 +
           column % 2;
  return ((row / 16 * (width / 16) + column / 16) * 16 + row % 16) * 16 + column % 16;
}

// What the value in this column is divided by before it is stored as FP16.
float fp16_divisor(size_t column, size_t form) {
  const size_t bits = form == vulkan::kFragments1BitForm ? 1 : form == vulkan::kFragments2BitForm ? 2 : 0;
  return vulkan::glsl::FP16_HEADROOM * static_cast<float>(1U << (column / 16 * bits % 4));
}

// The sum of each 32 fragments is stored as two FP16 parts, with these weights.
const std::array<float, 2> kSumParts = {32 * vulkan::glsl::FP16_HEADROOM, vulkan::glsl::FP16_HEADROOM / 8};

size_t sum_index(size_t group, size_t width) {
  const size_t row = group * kOperandGroup / width;
  return 2 * ((row / 8 * (width / kOperandGroup) + group % (width / kOperandGroup)) * 8 + row % 8);
}

std::vector<uint16_t> fragment_sums(const std::vector<float>& values, size_t width) {
  std::vector<uint16_t> stored(2 * round_up(values.size(), 8 * width) / kOperandGroup, 0xffff);
  for (size_t group = 0; group < values.size() / kOperandGroup; ++group) {
    const auto own = std::span(values).subspan(group * kOperandGroup, kOperandGroup);
    double rest = std::accumulate(own.begin(), own.end(), 0.0);
    for (size_t part = 0; part < 2; ++part) {
      const uint16_t fp16 = float_to_fp16(static_cast<float>(rest / kSumParts[part]));
      stored[sum_index(group, width) + part] = fp16;
      rest -= kSumParts[part] * fp16_to_float(fp16);
    }
  }
  return stored;
}

void expect_fragment_sums(const Rig& rig, std::string_view shader, const Region& steps,
                          const std::vector<Expected>& values, size_t width) {
  const std::vector<uint16_t> stored = rig.read<uint16_t>(steps);
  std::vector<float> actual(values.size() / kOperandGroup);
  std::vector<Expected> sums(actual.size());
  for (size_t group = 0; group < sums.size(); ++group) {
    Expected& sum = sums[group];
    for (const Expected& value : std::span(values).subspan(group * kOperandGroup, kOperandGroup)) sum = sum + value;
    sum.kind = values[group * kOperandGroup].kind;
    sum.bound += std::max(kFp16Error * kFp16Error * std::abs(sum.value), kSumParts[1] * kSmallestFp16);
    for (size_t part = 0; part < 2; ++part)
      actual[group] += kSumParts[part] * fp16_to_float(stored[sum_index(group, width) + part]);
  }
  expect_within(fmt::format("{}, sums of fragments", shader), actual, sums, width / kOperandGroup);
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
  expected_steps.resize(steps.size(), kUntouched);
  expect_within(fmt::format("{}, int8 operand", shader), actual, expected, width);
  expect_within(fmt::format("{}, int8 steps and sums", shader), steps, expected_steps, 2 * width / kOperandGroup);
}

void expect_fp16(const Rig& rig, std::string_view shader, const Region& packed, std::vector<Expected> expected,
                 size_t width, size_t form) {
  const std::vector<uint16_t> stored = rig.read<uint16_t>(packed);
  expected.resize(stored.size(), kUntouched);
  std::vector<float> actual(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    const float divisor = fp16_divisor(i % width, form);
    actual[i] = divisor * fp16_to_float(stored[fp16_index(i, width, form)]);
    const double size = std::abs(expected[i].value) + expected[i].bound;
    expected[i].bound += std::max(kFp16Error * size, divisor * kSmallestFp16);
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
  } else if (form != vulkan::kCodesForm) {
    std::vector<uint16_t> stored(round_up(values.size(), 16 * width), 0xffff);
    for (size_t i = 0; i < values.size(); ++i) {
      const float scaled = values[i] / fp16_divisor(i % width, form);
      const uint16_t fp16 = std::abs(scaled) < kSmallestFp16 ? 0 : float_to_fp16(scaled);
      stored[fp16_index(i, width, form)] = fp16;
      values[i] = fp16_divisor(i % width, form) * fp16_to_float(fp16);
    }
    buffers.packed = rig.input(stored);
    if (form != vulkan::kFp16Form) buffers.steps = rig.input(fragment_sums(values, width));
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
          rig.output(2 * round_up(rows, 8) * width / kOperandGroup * sizeof(float)),
          rig.output(groups * sizeof(float))};
}

void expect_operand(const Rig& rig, std::string_view shader, const vulkan::OperandBuffers& buffers, size_t forms,
                    const std::vector<Expected>& expected, size_t width) {
  const std::vector<Expected> untouched(expected.size(), kUntouched);
  const auto in_form = [&](size_t form) -> const auto& { return (forms & form) != 0 ? expected : untouched; };
  expect_within(fmt::format("{}, FP32 operand", shader), rig.read(buffers.values), in_form(vulkan::kValuesForm), width);
  // The packed forms share a buffer.
  if ((forms & vulkan::kCodesForm) != 0) return expect_codes(rig, shader, buffers, expected, width);
  const size_t fragments = forms & (vulkan::kFragments1BitForm | vulkan::kFragments2BitForm);
  if (fragments != 0) expect_fragment_sums(rig, shader, buffers.steps, expected, width);
  const size_t form = fragments != 0 ? fragments : vulkan::kFp16Form;
  expect_fp16(rig, shader, buffers.packed, in_form(form), width, form);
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
