// The matmul shaders against reference::multiply. The tile configs come from the engine's own lists, so a new one is
// tested without a change here.
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "harness/synth/random_row.h"
#include "reference/linear.h"
#include "suites/shaders/cases.h"
#include "suites/shaders/operand.h"
#include "vulkan/op_dispatches.h"

namespace shohin::shader_test {
namespace {

using gguf::Type;
using vulkan::Epilogue;
using vulkan::Family;
using vulkan::TileConfig;
using Method = TileConfig::Method;

struct MatmulCase {
  Type type = Type::kQ1_0;
  Epilogue epilogue = Epilogue::kStore;
  size_t rows = 0;
  size_t columns = 0;
  size_t tokens = 0;
  size_t first_output = 0;  // Columns of the output that belong to another matrix.
  size_t forms = 0;         // Of the next matmul's operand.
  Family family = Family::kPortable;
  std::vector<TileConfig> configs;

  size_t bucket() const { return vulkan::bucket_of(tokens); }
  size_t outputs() const { return epilogue == Epilogue::kSwiglu ? rows / 2 : rows; }
  // A stored result also has columns of another matrix after it.
  size_t stride() const { return epilogue == Epilogue::kStore ? round_up(first_output + rows + 1, 32) : outputs(); }
};

std::vector<Family> families_of(const Rig& rig) {
  if (rig.features().narrow_matrices) return {Family::kMatrix, Family::kNarrow};
  return {vulkan::family_of(rig.target().tier)};
}

std::vector<uint8_t> random_weights(Rig& rig, const MatmulCase& c) {
  // Only a timing has more rows than this, and repeating them costs less than making more.
  constexpr size_t kDistinctRows = 1024;
  const size_t row_bytes = gguf::encoded_bytes(c.type, c.columns);
  std::vector<uint8_t> bytes(c.rows * row_bytes);
  const float rms = 1 / std::sqrt(static_cast<float>(c.columns));
  for (size_t row = 0; row < c.rows; ++row) {
    if (row < kDistinctRows) {
      synth::write_random_row(c.type, c.columns, rms, rig.random(), &bytes[row * row_bytes]);
    } else {
      std::copy_n(&bytes[row % kDistinctRows * row_bytes], row_bytes, &bytes[row * row_bytes]);
    }
  }
  // Ternary checkpoints leave code 3 unused, and it must work all the same.
  if (c.type == Type::kPQ2_0 || c.type == Type::kQ2_0) bytes[2] = bytes[5] = 0xff;
  return bytes;
}

double length_of(const reference::Vector& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

// Returns [token][row]. The input is already rounded as the shader gets it, so only the FP32 sums can err. The sum of
// their terms' sizes is at most |w| |x|.
std::vector<Expected> expected_sums(const gguf::Tensor& weights, const std::vector<float>& x, size_t tokens) {
  const size_t columns = weights.columns();
  reference::Rows inputs;
  for (size_t t = 0; t < tokens; ++t) inputs.emplace_back(&x[t * columns], &x[t * columns] + columns);
  const reference::Rows products = reference::multiply(weights, inputs, 1);
  std::vector<double> row_lengths;
  reference::Vector row(columns);
  for (size_t n = 0; n < weights.rows(); ++n) {
    reference::dequantize_row(weights, n, row);
    row_lengths.push_back(length_of(row));
  }
  std::vector<Expected> sums;
  for (size_t t = 0; t < tokens; ++t) {
    const double bound = sum_error(columns) * length_of(inputs[t]);
    for (size_t n = 0; n < weights.rows(); ++n) sums.push_back({products[t][n], bound * row_lengths[n]});
  }
  return sums;
}

// Applies the epilogue to the sums. `results` holds what the output was before.
void apply_epilogue(const MatmulCase& c, const std::vector<Expected>& sums, const std::vector<float>& unrounded,
                    std::vector<Expected>& results) {
  // The rest of the batch's last group of tokens is computed too, and nothing reads it.
  for (size_t t = c.tokens; t < round_up(c.tokens, c.configs.front().tokens); ++t)
    std::fill_n(&results[t * c.stride() + c.first_output], c.outputs(), kAnything);
  for (size_t t = 0; t < c.tokens; ++t) {
    const Expected factor =
        norm_factor(exactly(std::span(unrounded).subspan(t * c.columns, c.columns)), c.columns, kEpsilon);
    for (size_t n = 0; n < c.outputs(); ++n) {
      Expected& result = results[t * c.stride() + c.first_output + n];
      const Expected& sum = sums[t * c.rows + n];
      result = c.epilogue == Epilogue::kAdd     ? result + sum
               : c.epilogue == Epilogue::kStore ? sum * factor
                                                : silu(sum * factor) * (sums[t * c.rows + c.outputs() + n] * factor);
    }
  }
}

void check_matmul(const Rig& rig, const MatmulCase& c, std::string_view shader, std::vector<Expected> results,
                  const Region& outputs, const vulkan::OperandBuffers& next, const std::vector<float>& next_norm) {
  const std::vector<Expected> untouched(results.size(), kUntouched);
  expect_within(shader, rig.read(outputs), c.epilogue == Epilogue::kSwiglu ? untouched : results, c.stride());
  const bool norms = c.epilogue == Epilogue::kAdd && c.forms != 0;
  if (norms) {
    const size_t computed = round_up(c.tokens, c.configs.front().tokens) * c.stride();
    std::fill(results.begin() + static_cast<ptrdiff_t>(computed), results.end(), kUntouched);
  }
  expect_squares(rig, shader, next, norms ? results : untouched, c.stride());
  for (size_t i = 0; norms && i < c.tokens * c.stride(); ++i)
    results[i] = results[i] * Expected{next_norm[i % c.stride()]};
  expect_operand(rig, shader, next, c.forms, results, c.stride());
}

// For each copy of the matrix, where each piece lies. Decoding never finds its weights in a cache, so a timing gets
// enough copies to overflow it.
using Copies = std::vector<std::vector<vulkan::Matrix::Piece>>;

Copies copies_of(Rig& rig, const vulkan::Matrix& matrix) {
  constexpr size_t kMaxCopies = 256;
  Copies copies = {matrix.pieces()};
  if (rig.mode() != Rig::Mode::kTime || rig.target().device.software) return copies;
  while (copies.size() * matrix.bytes() < kColdBytes && copies.size() < kMaxCopies) {
    for (vulkan::Matrix::Piece& piece : copies.emplace_back(matrix.pieces())) {
      const Region both = rig.arena().take(piece.weights.size + piece.scales.size);
      const vulkan::Matrix::Piece original = piece;
      piece.weights = both.part(0, original.weights.size);
      piece.scales = both.part(original.weights.size, original.scales.size);
      rig.transfer().copy(original.weights, piece.weights);
      rig.transfer().copy(original.scales, piece.scales);
    }
  }
  return copies;
}

std::vector<Call> calls_for(const Call& call, const Copies& copies) {
  std::vector<Call> calls(copies.size(), call);
  for (size_t copy = 0; copy < copies.size(); ++copy) {
    for (size_t piece = 0; piece < call.size(); ++piece) {
      uint8_t* arguments = calls[copy][piece].arguments.data();
      store_unaligned(arguments + offsetof(vulkan::MatmulArguments, weights), copies[copy][piece].weights.address);
      store_unaligned(arguments + offsetof(vulkan::MatmulArguments, scales), copies[copy][piece].scales.address);
    }
  }
  return calls;
}

void run_matmul(Rig& rig, const MatmulCase& c) {
  const bool lists = rig.mode() == Rig::Mode::kList;
  const std::vector<uint8_t> bytes = lists ? std::vector<uint8_t>() : random_weights(rig, c);
  const gguf::Tensor weights{"weights", {c.columns, c.rows}, c.type, 0, bytes};
  const FusedLinear fused{{&weights}, c.type, false, c.columns, c.rows, c.first_output};
  vulkan::Matrix matrix(fused, c.epilogue);
  if (!lists) matrix.load(rig.arena(), rig.transfer(), rig.pool(), [] {});
  const Copies copies = copies_of(rig, matrix);

  // Tokens differ in size, so that one token's norm or step cannot pass for another's.
  std::vector<float> x = rig.random_floats(c.bucket() * c.columns);
  for (size_t t = 0; t < c.bucket(); ++t) {
    for (float& value : std::span(x).subspan(t * c.columns, c.columns)) value *= 0.5F + static_cast<float>(t % 7);
  }
  // Real models have a few channels that are far larger than the rest. The last token has such outliers.
  for (size_t column = 5; c.tokens > 1 && column < c.columns; column += 211)
    x[(c.tokens - 1) * c.columns + column] *= 100;
  const std::vector<float> unrounded = x;
  const size_t count = c.bucket() * c.stride();
  const std::vector<float> before =
      c.epilogue == Epilogue::kAdd ? rig.random_floats(count) : std::vector<float>(count, NAN);
  const std::vector<float> next_norm = rig.random_floats(c.stride(), 0.2F, 1);
  const Region outputs = rig.input(before);
  const vulkan::OperandBuffers next = output_operand(rig, c.bucket(), c.stride());
  const vulkan::MatmulArguments arguments{
      .operand = vulkan::OperandArgument(input_operand(rig, x, c.columns, form_of(c.family, c.type))),
      .next = vulkan::OperandArgument(next),
      .outputs = outputs.address,
      .next_norm = rig.input(next_norm).address,
      .row_count = rig.input(std::vector{static_cast<uint32_t>(c.tokens)}).address,
      .epsilon = kEpsilon};
  for (const TileConfig& config : c.configs) {
    const Call call =
        matmul_dispatches({matrix, c.bucket(), c.stride(), c.family}, config, c.forms, rig.features(), arguments);
    if (!rig.run_in_turn(calls_for(call, copies), matrix.bytes())) continue;
    std::vector<Expected> results = exactly(before);
    apply_epilogue(c, expected_sums(weights, x, c.tokens), unrounded, results);
    check_matmul(rig, c, call.front().kernel.shader, results, outputs, next, next_norm);
  }
}

// The tile configs that tuning can choose for this shape, and the one of exact mode.
std::vector<TileConfig> configs_for(const Rig& rig, const MatmulCase& c) {
  const FusedLinear fused{{}, c.type, false, c.columns, c.rows, c.first_output};
  const vulkan::Matrix matrix(fused, c.epilogue);
  const vulkan::MatmulOp matmul{matrix, c.bucket(), c.stride(), c.family};
  std::vector<TileConfig> configs = tile_configs_for(matmul, rig.features());
  if (matmul.family != Family::kPortable) return configs;
  for (const TileConfig& config : tile_configs_for(matmul, rig.exact_features())) {
    if (std::ranges::find(configs, config.name(), &TileConfig::name) == configs.end()) configs.push_back(config);
  }
  return configs;
}

// Gives a case the most awkward shape that its tile config accepts: the last tile of rows and of tokens is partly
// filled, and the loop over columns makes a second turn that only some lanes take part in.
MatmulCase made_awkward(MatmulCase c, const TileConfig& config) {
  const bool gemm = config.method == Method::kCoopmatGemm;
  const size_t units_per_turn = config.lanes * std::max<size_t>(config.step, 1);
  c.configs = {config};
  c.columns = gemm || !low_bit_format(c.type) ? 768 : round_up(128 * units_per_turn, 256) + 256;
  if (c.epilogue == Epilogue::kStore) {
    c.rows = config.tile + (gemm ? 48 : 45);
    c.first_output = gemm ? 12 : 3;
  } else {
    c.rows = gemm ? round_up(config.tile, 64) + (c.epilogue == Epilogue::kSwiglu ? 64 : 32) : 2 * config.tile;
  }
  if (c.tokens > 2) c.tokens = c.tokens / 2 + (c.tokens > 4 ? 3 : 1);
  return c;
}

// The forms that the engine can ask of this matmul. A rotated operand is first written in FP32.
std::vector<size_t> forms_for(const MatmulCase& c) {
  if (c.epilogue == Epilogue::kStore || (c.epilogue == Epilogue::kAdd && c.bucket() >= vulkan::kLargeBatch)) return {0};
  if (!low_bit_format(c.type))
    return {vulkan::kValuesForm, vulkan::kCodesForm, vulkan::kFp16Form, vulkan::kFragments1BitForm,
            vulkan::kFragments2BitForm};
  if (c.epilogue == Epilogue::kSwiglu) return {form_of(c.family, c.type), vulkan::kValuesForm};
  return {form_of(c.family, c.type), form_of(c.family, c.type) | vulkan::kValuesForm, 0};
}

std::string_view epilogue_name(Epilogue epilogue) {
  return epilogue == Epilogue::kStore ? "store" : epilogue == Epilogue::kSwiglu ? "swiglu" : "add";
}

// One case for each weight type, epilogue and tile config, in a batch of several groups of tokens if it allows one.
std::vector<MatmulCase> all_combinations(const Rig& rig, Family family) {
  std::vector<MatmulCase> all;
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    const std::optional<LowBitFormat> format = low_bit_format(type.type);
    if (!format && rig.target().tier != Tier::kPortable) continue;
    for (const Epilogue epilogue : {Epilogue::kStore, Epilogue::kSwiglu, Epilogue::kAdd}) {
      std::set<std::string> seen;
      // Small batches come first, because only they make kAdd write an operand.
      for (const size_t bucket : {32U, 16U, 8U, 4U, 2U, 1U, 256U, 128U, 64U}) {
        // Every tile divides this number of rows.
        const MatmulCase regular{type.type, epilogue, 3 * 5 * 256, 768, bucket, 0, 0, family};
        if (family == Family::kNarrow && bucket > vulkan::kLargeBatch) continue;
        for (const TileConfig& config : configs_for(rig, regular)) {
          if (!seen.insert(config.name()).second) continue;
          MatmulCase& c = all.emplace_back(made_awkward(regular, config));
          // Types that fold into one format get the same forms, and so share their pipelines.
          const std::vector<size_t> forms = forms_for(c);
          c.forms = forms[(seen.size() + (format ? format->bits + format->group / 64 : type.id)) % forms.size()];
        }
      }
    }
  }
  return all;
}

// Compiling dominates on a software device, so this keeps a case only if it is the first with one of its traits. A
// config whose token count just follows the batch size counts once, preferably with the two tokens that compile
// fastest, and each token count is a trait of the shader. The shuffle spreads the types and epilogues evenly.
std::vector<MatmulCase> sample_of(std::vector<MatmulCase> all) {
  synth::Random random(0, "sample");
  for (size_t i = 1; i < all.size(); ++i) std::swap(all[i], all[random.below(i + 1)]);
  std::multimap<bool, MatmulCase> cheap_first;
  for (const MatmulCase& c : all) cheap_first.emplace(c.configs[0].tokens > 2, c);
  const auto traits = [](const MatmulCase& c) {
    const LowBitFormat format = low_bit_format(c.type).value_or(LowBitFormat{});
    const std::string shader = fmt::format("{} {}", format.bits > 0, static_cast<int>(c.configs[0].method));
    TileConfig config = c.configs[0];
    const size_t tokens = config.method == Method::kCoopmatGemm ? 0 : std::exchange(config.tokens, 0);
    return std::array{fmt::format("{} tokens {}", shader, tokens), shader + config.name(),
                      fmt::format("{} {} {}", shader, epilogue_name(c.epilogue), c.forms != 0),
                      fmt::format("{} {}/{}", shader, format.bits, format.group), std::string(gguf::info(c.type).name)};
  };
  std::vector<MatmulCase> sample;
  std::set<std::string> covered;
  for (size_t trait = 0; trait < traits(all.front()).size(); ++trait) {
    for (const auto& [expensive, c] : cheap_first) {
      const auto own = traits(c);
      if (covered.contains(own[trait])) continue;
      covered.insert(own.begin(), own.end());
      sample.push_back(c);
    }
  }
  return sample;
}

Cases timed_matmuls(const Rig& rig, Family family) {
  const std::vector<std::pair<std::string_view, MatmulCase>> shapes = {
      {"deltanet_in", {.epilogue = Epilogue::kStore, .rows = 16384, .columns = 5120}},
      {"attention_in", {.epilogue = Epilogue::kStore, .rows = 14336, .columns = 5120}},
      {"mixer_out", {.epilogue = Epilogue::kAdd, .rows = 5120, .columns = 6144}},
      {"ffn_in", {.epilogue = Epilogue::kSwiglu, .rows = 34816, .columns = 5120}},
      {"ffn_out", {.epilogue = Epilogue::kAdd, .rows = 5120, .columns = 17408}},
      {"head", {.epilogue = Epilogue::kStore, .rows = 248320, .columns = 5120}}};
  Cases cases;
  for (const Type type : {Type::kQ1_0, Type::kPQ2_0, Type::kQ4_K, Type::kQ8_0}) {
    for (const size_t tokens : {1U, 4U, 8U, 16U, 32U, 64U, 512U}) {
      for (auto [name, c] : shapes) {
        if (name == "head" && tokens > kMaxLogitsRows) continue;
        if (!low_bit_format(type) && (rig.target().tier != Tier::kPortable || tokens > 8)) continue;
        if (family == Family::kNarrow && tokens > vulkan::kLargeBatch) continue;
        c.family = family;
        c.type = type;
        c.tokens = tokens;
        c.forms = forms_for(c).front();
        c.configs = configs_for(rig, c);
        cases.push_back({fmt::format("matmul_27b_{}_{}_{}_tokens", name, gguf::info(type).name, tokens),
                         [shape = c](Rig& own) { run_matmul(own, shape); }});
      }
    }
  }
  return cases;
}

Cases family_cases(const Rig& rig, Family family, Selection selection) {
  if (selection == Selection::kTiming) return timed_matmuls(rig, family);
  const std::vector<MatmulCase> all = all_combinations(rig, family);
  Cases cases;
  for (const MatmulCase& c : selection == Selection::kSample ? sample_of(all) : all) {
    std::string name =
        fmt::format("matmul_{}_{}_{}", gguf::info(c.type).name, epilogue_name(c.epilogue), c.configs[0].name());
    std::ranges::replace(name, ' ', '_');
    cases.push_back({name, [c](Rig& own) {
                       const std::vector<TileConfig> allowed = configs_for(own, c);
                       ASSERT_TRUE(std::ranges::count(allowed, c.configs[0].name(), &TileConfig::name) == 1)
                           << "the engine would not use this tile config for the shape that made_awkward() chose";
                       run_matmul(own, c);
                     }});
  }
  return cases;
}

}  // namespace

Cases matmul_cases(const Rig& rig, Selection selection) {
  Cases cases;
  for (const Family family : families_of(rig))
    std::ranges::move(family_cases(rig, family, selection), std::back_inserter(cases));
  return cases;
}

}  // namespace shohin::shader_test
