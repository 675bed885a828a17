// prepare.comp, with reference::hadamard for the rotation.
#include "reference/linear.h"
#include "suites/shaders/cases.h"
#include "suites/shaders/operand.h"
#include "vulkan/op_dispatches.h"

namespace shohin::shader_test {
namespace {

using Source = vulkan::PrepareOp::Source;

struct PrepareCase {
  std::string name;
  Source source;
  size_t forms;
  size_t width;
  size_t tokens;
  size_t hadamard = 0;
  bool gathers = false;
};

// The rotation is orthogonal, so the length of the block's error bounds each element's. Each of its stages, and the
// scaling, rounds by at most kFp32Error of the block's length.
void rotate_block(std::span<Expected> block, std::span<const float> signs) {
  reference::Vector values;
  double squares = 0;
  double error_squares = 0;
  for (size_t i = 0; i < block.size(); ++i) {
    values.push_back(block[i].value * signs[i]);
    squares += block[i].value * block[i].value;
    error_squares += block[i].bound * block[i].bound;
  }
  const double bound = std::sqrt(error_squares) + (std::log2(block.size()) + 3) * kFp32Error * std::sqrt(squares);
  values = reference::hadamard(values, block.size());
  for (size_t i = 0; i < block.size(); ++i) block[i] = {values[i], bound};
}

void run_prepare(Rig& rig, const PrepareCase& c) {
  const size_t bucket = vulkan::bucket_of(c.tokens);
  const size_t source_width = c.source == Source::kSwiglu ? 2 * c.width : c.width;
  const size_t source_rows = c.gathers ? 3 * bucket : bucket;
  const std::vector<float> source = rig.random_floats(source_rows * source_width, 3);
  const std::vector<float> norm = rig.random_floats(c.width, 0.2F, 1);
  std::vector<float> signs(c.width);
  for (float& sign : signs) sign = rig.random().sign();
  std::vector<uint32_t> gathered(bucket);
  for (uint32_t& row : gathered) row = static_cast<uint32_t>(rig.random().below(source_rows));
  const vulkan::OperandBuffers operand = output_operand(rig, bucket, c.width);
  const vulkan::PrepareArguments arguments{.operand = vulkan::OperandArgument(operand),
                                           .source = rig.input(source).address,
                                           .norm = rig.input(norm).address,
                                           .signs = rig.input(signs).address,
                                           .row_count = rig.input(std::vector{static_cast<uint32_t>(c.tokens)}).address,
                                           .source_rows = rig.input(gathered).address,
                                           .width = static_cast<uint32_t>(c.width)};
  const Dispatch dispatch = prepare_dispatch({c.source, c.forms, c.hadamard, c.gathers, bucket}, arguments);
  if (!rig.run({dispatch}, c.tokens * source_width * sizeof(float))) return;

  std::vector<Expected> expected(bucket * c.width, kUntouched);
  std::vector<Expected> squared = expected;
  for (size_t t = 0; t < c.tokens; ++t) {
    const float* from = &source[(c.gathers ? gathered[t] : t) * source_width];
    const std::span<Expected> row = std::span(expected).subspan(t * c.width, c.width);
    for (size_t i = 0; i < c.width; ++i) {
      row[i] = {from[i]};
      if (c.source == Source::kSwiglu) row[i] = silu(row[i]) * Expected{from[c.width + i]};
      if (c.source != Source::kNormed) continue;
      squared[t * c.width + i] = row[i];
      row[i] = row[i] * Expected{norm[i]};
    }
    for (size_t first = 0; c.hadamard > 0 && first < c.width; first += c.hadamard)
      rotate_block(row.subspan(first, c.hadamard), std::span(signs).subspan(first));
  }
  expect_operand(rig, "prepare", operand, c.forms, expected, c.width);
  expect_squares(rig, "prepare", operand, squared, c.width);
}

}  // namespace

Cases prepare_cases(const Rig& rig, Selection selection) {
  using vulkan::kCodesForm, vulkan::kFp16Form, vulkan::kValuesForm;
  if (rig.target().tier != Tier::kPortable) return {};
  std::vector<PrepareCase> shapes = {{"norm", Source::kNormed, kValuesForm, 1056, 3},
                                     {"norm_gathered", Source::kNormed, kValuesForm | kCodesForm, 96, 5, 0, true},
                                     {"swiglu", Source::kSwiglu, kFp16Form, 1120, 19},
                                     {"fragments_1_bit", Source::kNormed, vulkan::kFragments1BitForm, 1120, 11},
                                     {"fragments_2_bit", Source::kPlain, vulkan::kFragments2BitForm, 1120, 3},
                                     {"norm_hadamard_1024", Source::kNormed, kCodesForm, 2048, 1, 1024},
                                     {"swiglu_hadamard_128", Source::kSwiglu, kValuesForm | kFp16Form, 1152, 3, 128},
                                     {"plain_hadamard_2", Source::kPlain, kValuesForm, 96, 2, 2},
                                     {"plain_hadamard_4096", Source::kPlain, kValuesForm, 8192, 3, 4096}};
  for (size_t block = 1; selection == Selection::kFull && block <= 4096; block *= 2) {
    shapes.push_back({fmt::format("every_hadamard_{}", block), Source::kNormed, kValuesForm | kCodesForm,
                      3 * std::max<size_t>(block, 32), 3, block});
  }
  if (selection == Selection::kTiming) {
    shapes = {{"27b_norm_1_tokens", Source::kNormed, kCodesForm, 5120, 1},
              {"27b_norm_512_tokens", Source::kNormed, kFp16Form, 5120, 512},
              {"27b_hadamard_1_tokens", Source::kPlain, kCodesForm, 17408, 1, 1024},
              {"27b_hadamard_8_tokens", Source::kPlain, kFp16Form, 17408, 8, 1024},
              {"27b_hadamard_512_tokens", Source::kPlain, kFp16Form, 17408, 512, 1024}};
  }
  Cases cases;
  for (const PrepareCase& c : shapes) cases.push_back({"prepare_" + c.name, [c](Rig& own) { run_prepare(own, c); }});
  return cases;
}

}  // namespace shohin::shader_test
