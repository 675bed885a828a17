// The shaders that do no arithmetic: copy_parts, read_memory and fragment_probe.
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

}  // namespace

Cases utility_cases(const Rig& rig, Selection selection) {
  const bool timing = selection == Selection::kTiming;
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
