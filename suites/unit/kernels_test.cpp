#include <numeric>

#include "cpu/lut.h"
#include "cpu/matmul.h"
#include "cpu/matrix.h"
#include "harness/synth/random_row.h"
#include "platform/bit_masks.h"
#include "platform/fp16.h"
#include "platform/stopwatch.h"
#include "reference/linear.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using cpu::MatMul;
using gguf::Type;

class Kernels : public testing::TestWithParam<const cpu::Kernels*> {
 protected:
  const cpu::Kernels& kernels_ = *GetParam();
};

struct MatmulCase {
  Type type;
  size_t rows;
  size_t columns;
  size_t tokens;
  bool exact;
};

// Returns the largest relative error of any token. The outputs start as NaN, and the guard after each token's must stay
// NaN.
double matmul_error(const cpu::Kernels& kernels, const MatmulCase& matmul_case, const std::vector<float>& x) {
  const auto [type, rows, columns, tokens, exact] = matmul_case;
  synth::Random random(rows, "weights");
  FileBytes bytes(gguf::encoded_bytes(type, rows * columns));
  synth::write_random_row(type, rows * columns, 0.05F, random, bytes.data());
  // Ternary checkpoints never use code 3, but it must still work.
  if (type == Type::kPQ2_0 || type == Type::kQ2_0) bytes[2] = bytes[5] = 0xff;
  const gguf::Tensor tensor{"matrix", {columns, rows}, type, 0, bytes};
  const FusedLinear fused{{&tensor}, type, false, columns, rows, 0};

  static const Loaded kOwner(generate(blueprint("tiny-qwen3")));
  ThreadPool pool(2);
  cpu::Matrix matrix(fused, kernels, exact);
  FileBytes home(cpu::Matrix::bytes(fused));
  matrix.load(kOwner.model, pool, home.data());
  std::vector<float> out(tokens * (rows + 1), NAN);
  MatMul(kernels, pool, kOwner.model.hadamard(), {tokens, columns})
      .multiply(matrix, x.data(), tokens, {out.data(), rows + 1}, MatMul::Write::kStore);

  reference::Rows inputs;
  for (size_t t = 0; t < tokens; ++t) inputs.emplace_back(&x[t * columns], &x[t * columns] + columns);
  const reference::Rows expected = reference::multiply(tensor, inputs, 1);
  double worst = 0;
  for (size_t t = 0; t < tokens; ++t) {
    EXPECT_TRUE(std::isnan(out[t * (rows + 1) + rows]));
    const double error = relative_error(std::span(out).subspan(t * (rows + 1), rows), expected[t]);
    worst = error <= worst || std::isnan(worst) ? worst : error;
  }
  return worst;
}

TEST_P(Kernels, MatmulsMatchTheReferenceForEveryTypeAndAwkwardShape) {
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    const size_t narrowest = std::max<size_t>(type.block_weights, 32);
    for (const auto& [rows, columns, tokens] : {std::array<size_t, 3>{33, narrowest, 1},
                                                {65, 3 * narrowest, 2},
                                                {31, 2304, 7},
                                                {97, 768, 12},
                                                {600, 768, 31},
                                                {40, 2304, 41},
                                                {160, 256, 300}}) {
      for (const bool exact : {true, false}) {
        // Rounding a table entry to a byte has an RMS error of 0.29 steps, and a step is about 1/20 of an activation.
        const double limit = exact || !low_bit_format(type.type) ? 2e-6 : 0.017;
        EXPECT_LT(matmul_error(kernels_, {type.type, rows, columns, tokens, exact}, random_floats(tokens * columns, 1)),
                  limit)
            << type.name << " " << rows << "x" << columns << " by " << tokens << (exact ? " exact" : "");
      }
    }
  }
}

TEST_P(Kernels, LutMatmulHandlesExtremeActivations) {
  for (const Type type : {Type::kQ1_0, Type::kQ2_0, Type::kPQ2_0}) {
    const MatmulCase matmul_case{type, 64, 512, 1, false};
    std::vector<float> x = random_floats(512, 2);
    std::fill_n(x.begin(), 128, 0.0F);
    x[300] = 1e4F;
    EXPECT_LT(matmul_error(kernels_, matmul_case, x), 0.017);
    EXPECT_LT(matmul_error(kernels_, matmul_case, std::vector<float>(512, -3.0F)), 0.017);
    x[200] = NAN;
    EXPECT_TRUE(std::isnan(matmul_error(kernels_, matmul_case, x)));
  }
}

// A tier may accumulate in narrow integers, or recover its sums from averages. Neither may lose anything.
TEST_P(Kernels, LutSumsAreExactForAnyBytes) {
  for (const auto& [planes, group] : {std::array<size_t, 2>{1, 128}, {2, 128}, {2, 64}}) {
    for (size_t pattern = 0; pattern < 6; ++pattern) {
      synth::Random random(pattern, "bytes");
      cpu::LookupTables tables{.groups = {{1, -0x1p23F}}};
      for (size_t i = 0; i < 4 * group; ++i) {
        // The fourth pattern makes every average in AVX2's tree round up.
        const auto rounding = 100 + static_cast<uint64_t>(std::popcount(i / 16));
        tables.entries[i] = static_cast<uint8_t>(
            std::array<uint64_t, 6>{0, 255, 254 + i % 2, rounding, random.next() % 2 * 255, random.next()}[pattern]);
      }
      FileBytes tile(cpu::tile_bytes(planes, group));
      std::array<float, cpu::kStripRows> expected{};
      const size_t word = kernels_.word_bytes;
      for (size_t at = 0; at < 4 * planes * group; ++at) {
        tile[at] = static_cast<uint8_t>(random.next());
        const uint8_t* low = tables.entries + 16 * (at % (4 * group) / (32 * word) * 2 * word + at % word);
        const int sum = low[tile[at] & kNibbleMask] + low[16 * word + (tile[at] >> 4)];
        expected[at / word % 32] += static_cast<float>(at < 4 * group * (planes - 1) ? 2 * sum : sum);
      }
      for (size_t row = 0; row < 32; ++row) store_unaligned(&tile[4 * planes * group + 2 * row], float_to_fp16(1));
      std::array<float, cpu::kStripRows> actual{};
      kernels_.lut.multiply({Type::kQ1_0, planes, group, group, tile.data(), tile.data()},
                            reinterpret_cast<const uint8_t*>(&tables), 1, actual.data());
      EXPECT_EQ(actual, expected) << planes << " planes of " << group << ", pattern " << pattern;
    }
  }
}

TEST_P(Kernels, Int8MatmulHandlesExtremeActivations) {
  for (const Type type : {Type::kQ8_0, Type::kQ4_K, Type::kQ6_K}) {
    const MatmulCase matmul_case{type, 64, 512, 1, false};
    std::vector<float> x = random_floats(512, 2);
    std::fill_n(x.begin(), 128, 0.0F);
    x[300] = 1e4F;
    x[400] = -1e4F;
    EXPECT_LT(matmul_error(kernels_, matmul_case, x), 2e-6);
    EXPECT_LT(matmul_error(kernels_, matmul_case, std::vector<float>(512, 3.0F)), 2e-6);
    x[200] = NAN;
    EXPECT_TRUE(std::isnan(matmul_error(kernels_, matmul_case, x)));
  }
}

TEST_P(Kernels, ADeltaScanFollowsTheRuleAndDoesNotDependOnHowTokensAreSplit) {
  for (const size_t size : {32U, 96U, 128U}) {
    std::vector<cpu::DeltaToken> tokens(5, {.decay = 0.9F, .beta = 0.01F});
    uint64_t seed = 0;
    for (cpu::DeltaToken& token : tokens) {
      for (float* part : {token.query, token.key, token.value}) std::ranges::copy(random_floats(size, ++seed), part);
    }
    std::vector<float> together = random_floats(size * size, 0);
    std::vector<float> apart = together;
    std::vector<double> state(together.begin(), together.end());
    std::vector<float> out(5 * size);
    std::vector<float> out_apart(5 * size);
    std::vector<double> expected(5 * size);
    kernels_.delta_scan({together.data(), size, tokens.data(), 5, {out.data(), size}});
    for (size_t t = 0; t < 5; ++t) {
      const cpu::DeltaToken& token = tokens[t];
      kernels_.delta_scan({apart.data(), size, &token, 1, {&out_apart[t * size], size}});
      for (size_t column = 0; column < size; ++column) {
        double error = token.value[column];
        for (size_t a = 0; a < size; ++a) error -= token.key[a] * (state[a * size + column] *= token.decay);
        for (size_t a = 0; a < size; ++a) {
          expected[t * size + column] +=
              token.query[a] * (state[a * size + column] += token.key[a] * error * token.beta);
        }
      }
    }
    EXPECT_LT(relative_error(out, expected), 2e-6) << size;
    EXPECT_LT(relative_error(together, state), 2e-6) << size;
    EXPECT_EQ(out, out_apart);
    EXPECT_EQ(together, apart);
  }
}

TEST_P(Kernels, AKvRowIsDequantizedExactlyForEveryCode) {
  constexpr size_t kValues = 512;
  for (const size_t bits : {4U, 8U}) {
    FileBytes row(kValues * bits / 8 + kValues / 16);
    std::iota(row.begin(), row.end(), 0);
    std::vector<float> expected(kValues);
    for (size_t i = 0; i < kValues; ++i) {
      const size_t group = i / 32;
      const float scale = 0.25F * (static_cast<float>(group) - 3);
      store_unaligned(&row[kValues * bits / 8 + 2 * group], float_to_fp16(scale));
      const int code =
          bits == 8 ? static_cast<int8_t>(row[i]) : ((row[16 * group + i % 16] >> (i / 16 % 2 * 4)) & kNibbleMask) - 8;
      expected[i] = scale * static_cast<float>(code);
    }
    std::vector<float> actual(kValues);
    kernels_.dequantize_kv_row(row.data(), bits, kValues, actual.data());
    EXPECT_EQ(actual, expected) << bits;
  }
}

TEST_P(Kernels, HadamardMatchesItsDefinition) {
  for (size_t block = 1; block <= 4096; block *= 2) {
    const std::vector<float> x = random_floats(8192, block);
    std::vector<float> actual = x;
    kernels_.hadamard(actual.data(), block, actual.size());
    const reference::Vector by_reference = reference::hadamard({x.begin(), x.end()}, block);
    const double root = std::sqrt(static_cast<double>(block));
    for (const size_t i : {0U, 1U, 77U, 4099U, 8191U}) {
      double sum = 0;
      for (size_t j = 0; j < block; ++j)
        sum += (std::popcount((i % block) & j) % 2 == 0 ? 1.0 : -1.0) * x[i - i % block + j];
      EXPECT_NEAR(actual[i], sum, 2e-6 * root) << block;
      EXPECT_NEAR(by_reference[i] * root, sum, 1e-10) << block;
    }
  }
}

TEST_P(Kernels, ExponentialsAreAccurateAndKeepNaN) {
  std::vector<float> x(1003);
  for (size_t i = 0; i < x.size(); ++i) x[i] = -59.9F + 0.139F * static_cast<float>(i);
  std::vector<float> out(x.size());
  kernels_.exponentials(x.data(), 0, x.size(), out.data());
  for (size_t i = 0; i < x.size(); ++i) ASSERT_NEAR(out[i] / std::exp(double{x[i]}), 1, 2e-7) << x[i];
  EXPECT_EQ(kernels_.maximum(x.data(), x.size()), x.back());
  EXPECT_EQ(kernels_.exponentials(std::array{-INFINITY, -1e30F, 2.0F}.data(), 2, 3, nullptr), 1);
  EXPECT_TRUE(std::isnan(kernels_.exponentials(std::array{1.0F, NAN}.data(), 0, 2, nullptr)));
}

TEST_P(Kernels, GatesSaturate) {
  std::vector<float> gates = random_floats(32, 3);
  gates[0] = -1e4F;
  gates[1] = 1e4F;
  const std::vector<float> x(32, 2);
  std::vector<float> out(32);
  kernels_.silu_mul(x.data(), gates.data(), 32, out.data());
  for (size_t i = 0; i < 32; ++i) EXPECT_NEAR(out[i], 2 * gates[i] / (1 + std::exp(-double{gates[i]})), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(Tiers, Kernels,
                         testing::ValuesIn(cpu::supported_tiers().begin(), cpu::supported_tiers().end()),
                         [](const auto& tier) { return tier.param->name; });

TEST(ThreadPool, RunsEachTaskOnceAcrossSleepsAndErrors) {
  ThreadPool pool(4);
  for (size_t round = 0; round < 300; ++round) {
    if (round % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::vector<std::atomic<int>> runs(round % 40);
    pool.for_each(runs.size(), [&](size_t index, size_t worker) { runs[index] += worker < 4 ? 1 : 100; });
    for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 1);
    const auto failing = [](size_t index, size_t) {
      if (index == 3) fail("task {}", index);
    };
    ASSERT_EQ(error_of([&] { pool.for_each(8, failing); }), "task 3");
  }
}

TEST(ThreadPool, OtherWorkersStealTheTasksOfABlockedWorker) {
  ThreadPool pool(3);
  std::atomic<size_t> done = 0;
  size_t seen_by_the_first = 0;
  pool.for_each(30, [&](size_t index, size_t) {
    if (index > 0) {
      ++done;
      return;
    }
    for (const Stopwatch waiting; done < 29 && waiting.seconds() < 60;) std::this_thread::yield();
    seen_by_the_first = done;
  });
  EXPECT_EQ(seen_by_the_first, 29);
}

}  // namespace
}  // namespace shohin::test
