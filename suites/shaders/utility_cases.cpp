// The shaders that are no part of the model: copy_parts, read_memory and the probes.
#include <gtest/gtest.h>

#include <set>

#include "platform/fp16.h"
#include "suites/shaders/cases.h"
#include "suites/shaders/expected.h"
#include "vulkan/op_dispatches.h"

namespace shohin::shader_test {
namespace {

// Each part is a start and an end, in units of four floats.
void run_copy_parts(Rig& rig, const std::vector<std::array<uint32_t, 2>>& parts, size_t max_part_bytes) {
  const std::vector<float> from = rig.random_floats(4 * (size_t{parts.back()[1]} + 1));
  const Region to = rig.output(from.size() * sizeof(float));
  const vulkan::CopyArguments arguments{rig.input(from).address, to.address, rig.input(parts).address};
  if (!rig.run({copy_parts_dispatch(arguments, parts.size(), max_part_bytes)}, 2 * to.size)) return;
  std::vector<Expected> expected(from.size(), kUntouched);
  for (const auto& [start, end] : parts) {
    for (size_t i = 4 * size_t{start}; i < 4 * size_t{end}; ++i) expected[i] = {from[i]};
  }
  expect_within("copy_parts", rig.read(to), expected, 4);
}

// The shader writes only if what a thread read folds into (1, 2, 3, 4), so that mark shows whether a place was read.
void run_read_memory(Rig& rig, size_t bytes, size_t in_flight) {
  using Words = std::array<uint32_t, 4>;
  constexpr Words kMark = {1, 2, 3, 4};
  constexpr Words kUnwritten = {~0U, ~0U, ~0U, ~0U};
  const size_t count = bytes / sizeof(Words);
  for (const size_t marked : {count, size_t{0}, count / 2 + 777, count - 1}) {
    std::vector<Words> memory(count);
    if (marked < count) memory[marked] = kMark;
    const Region sink = rig.output(sizeof(Words));
    if (!rig.run({read_memory_dispatch(rig.input(memory), sink.address, in_flight)}, bytes)) return;
    EXPECT_EQ(rig.read<Words>(sink)[0], marked < count ? kMark : kUnwritten)
        << "read_memory, with a mark at " << marked;
  }
}

// Whatever the layout, the threads of a subgroup hold every element of the matrix between them.
void run_fragment_probe(Rig& rig) {
  const vulkan::DeviceFeatures& features = rig.features();
  std::vector<uint16_t> matrix;
  std::set<float> expected;
  for (size_t i = 0; i < features.matrix_side * features.matrix_side; ++i) {
    matrix.push_back(float_to_fp16(static_cast<float>(i)));
    expected.insert(static_cast<float>(i));
  }
  const Region held = rig.output(features.subgroup * features.matrix_side * sizeof(float));
  if (!rig.run({fragment_probe_dispatch(features, rig.input(matrix), held)}, held.size)) return;
  std::set<float> actual;
  for (const float element : rig.read(held)) {
    ASSERT_FALSE(std::isnan(element)) << "fragment_probe left a place unwritten";
    if (element != -1) actual.insert(element);
  }
  EXPECT_TRUE(actual == expected) << "fragment_probe did not report each element of the matrix";
}

// Thread 4g + t gets the sums of rows g and g + 8 for tokens 2t and 2t + 1, from the four threads that hold each.
void run_narrow_probe(Rig& rig) {
  constexpr size_t kThreads = 32;
  std::vector<uint16_t> weights(8 * kThreads);
  std::vector<uint16_t> tokens(4 * kThreads);
  for (std::vector<uint16_t>* values : {&weights, &tokens}) {
    for (uint16_t& value : *values) value = float_to_fp16(static_cast<float>(rig.random().below(100)));
  }
  const Region sums = rig.output(4 * kThreads * sizeof(float));
  if (!rig.run({narrow_probe_dispatch(rig.features(), rig.input(weights), rig.input(tokens), sums)}, sums.size)) return;
  std::vector<Expected> expected(4 * kThreads);
  for (size_t i = 0; i < expected.size(); ++i) {
    const size_t row_start = i / 16 * 32 + i % 4 / 2 * 4;
    const size_t token = i / 4 % 4 * 2 + i % 2;
    for (size_t k = 0; k < 16; ++k)
      expected[i].value +=
          fp16_to_float(weights[row_start + k / 4 * 8 + k % 4]) * fp16_to_float(tokens[16 * token + k]);
  }
  expect_within("narrow_probe", rig.read(sums), expected, 4);
}

}  // namespace

Cases utility_cases(const Rig& rig, Selection selection) {
  const bool timing = selection == Selection::kTiming;
  if (rig.features().narrow_matrices && !timing)
    return {{"fragment_probe", run_fragment_probe}, {"narrow_probe", run_narrow_probe}};
  if (rig.features().matrix_side > 0 && !timing) return {{"fragment_probe", run_fragment_probe}};
  if (rig.target().tier != Tier::kPortable) return {};
  if (timing) {
    return {{"copy_parts_27b_512_tokens",
             [](Rig& own) { run_copy_parts(own, {{0, 512 * 5120 / 4}}, size_t{512} * 5120 * 4); }},
            {"read_memory_cold", [](Rig& own) { run_read_memory(own, kColdBytes, 16); }}};
  }
  // The parts are of one unit, empty, and longer than the grid.
  return {{"copy_parts", [](Rig& own) { run_copy_parts(own, {{1, 2}, {5, 5}, {7, 1300}}, 8192); }},
          {"read_memory_4_in_flight", [](Rig& own) { run_read_memory(own, size_t{1} << 18, 4); }},
          {"read_memory_16_in_flight", [](Rig& own) { run_read_memory(own, size_t{1} << 18, 16); }}};
}

}  // namespace shohin::shader_test
