#include <numeric>

#include "cpu/matrix.h"
#include "cpu/multiplier.h"
#include "harness/synth/random_row.h"
#include "reference/linear.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using cpu::Multiplier;
using gguf::Type;

class Kernels : public testing::TestWithParam<const cpu::Kernels*> {
 protected:
  const cpu::Kernels& kernels_ = *GetParam();
};

struct Product {
  Type type;
  size_t rows;
  size_t columns;
  size_t tokens;
  bool exact;
};

// The worst token's relative error. Outputs start as NaN, and the spare one after each token must stay so.
double product_error(const cpu::Kernels& kernels, const Product& product, const std::vector<float>& x) {
  const auto [type, rows, columns, tokens, exact] = product;
  synth::Random random(rows, "weights");
  FileBytes bytes(gguf::encoded_bytes(type, rows * columns));
  synth::write_random_row(type, rows * columns, 0.05F, random, bytes.data());
  // Ternary checkpoints leave code 3 unused, and it must work all the same.
  if (type == Type::kPQ2_0 || type == Type::kQ2_0) bytes[2] = bytes[5] = 0xff;
  const gguf::Tensor tensor{"matrix", {columns, rows}, type, 0, bytes};
  const Stack stack{{&tensor}, type, false, columns, rows, 0};

  static const Loaded kOwner(generate(blueprint("tiny-qwen3")));
  ThreadPool pool(2);
  cpu::Matrix matrix(stack);
  FileBytes home(matrix.bytes());
  matrix.load(kOwner.model, pool, home.data());
  std::vector<float> out(tokens * (rows + 1), NAN);
  Multiplier(kernels, pool, kOwner.model.rotation(), {tokens, columns, exact})
      .multiply(matrix, x.data(), tokens, {out.data(), rows + 1}, Multiplier::Write::kStore);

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

TEST_P(Kernels, ProductsMatchTheReferenceForEveryTypeAndAwkwardShape) {
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    const size_t narrowest = std::max<size_t>(type.block_weights, 32);
    for (const auto& [rows, columns, tokens] :
         {std::array<size_t, 3>{33, narrowest, 1}, {65, 3 * narrowest, 2}, {31, 2304, 7}, {97, 768, 12}}) {
      for (const bool exact : {true, false}) {
        // A table's bytes err by 0.29 steps each, and a step is about 1/20 of an activation.
        const double limit = exact || !low_bit_format(type.type) ? 2e-6 : 0.017;
        EXPECT_LT(
            product_error(kernels_, {type.type, rows, columns, tokens, exact}, random_floats(tokens * columns, 1)),
            limit)
            << type.name << " " << rows << "x" << columns << " by " << tokens << (exact ? " exact" : "");
      }
    }
  }
}

TEST_P(Kernels, LookUpSurvivesExtremeActivations) {
  for (const Type type : {Type::kQ1_0, Type::kQ2_0, Type::kPQ2_0}) {
    const Product product{type, 64, 512, 1, false};
    std::vector<float> x = random_floats(512, 2);
    std::fill_n(x.begin(), 128, 0.0F);
    x[300] = 1e4F;
    EXPECT_LT(product_error(kernels_, product, x), 0.017);
    EXPECT_LT(product_error(kernels_, product, std::vector<float>(512, -3.0F)), 0.017);
    x[200] = NAN;
    EXPECT_TRUE(std::isnan(product_error(kernels_, product, x)));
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
        sum += (std::popcount(i % block & j) % 2 == 0 ? 1.0 : -1.0) * x[i - i % block + j];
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
  kernels_.times_silu(x.data(), gates.data(), 32, out.data());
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

}  // namespace
}  // namespace shohin::test
