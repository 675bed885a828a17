// One thread's rate in the CPU's hot kernels. Weights and state rotate through more memory than a cache holds, because
// decoding never finds them there.
#include <benchmark/benchmark.h>

#include <array>
#include <string>
#include <vector>

#include "cpu/matrix.h"
#include "harness/synth/random.h"
#include "platform/pages.h"

namespace shohin::cpu {
namespace {

constexpr size_t kRotatedBytes = size_t{512} << 20;
constexpr size_t kColumns = 5120;

// Every 16 bits are a half near 0.01, and every 32 bits a small normal float.
const Pages& memory() {
  static const Pages kMemory = [] {
    Pages pages(kRotatedBytes, Pages::Use::kStreamed);
    synth::Random random(0, "memory");
    for (size_t i = 0; i < kRotatedBytes / 8; ++i) {
      pages.data<uint64_t>()[i] = (random.next() & 0x03ff03ff03ff03ff) | 0x2000200020002000;
    }
    return pages;
  }();
  return kMemory;
}

std::vector<float> activations(size_t count) {
  synth::Random random(0, "activations");
  std::vector<float> x(count);
  for (float& value : x) value = 0.08F * random.bell();
  return x;
}

template <class Step>
void rotate_through_memory(benchmark::State& state, size_t step_bytes, const Step& step) {
  uint8_t* start = memory().data();
  size_t at = 0;
  while (state.KeepRunning()) {
    step(start + at);
    benchmark::ClobberMemory();
    at = at + 2 * step_bytes <= kRotatedBytes ? at + step_bytes : 0;
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(step_bytes));
}

void look_up(benchmark::State& state, const Kernels* kernels) {
  const auto planes = static_cast<size_t>(state.range(0));
  const auto group = static_cast<size_t>(state.range(1));
  const auto tokens = static_cast<size_t>(state.range(2));
  const size_t groups = kColumns / group;
  const Pages tables(tokens * groups * table_bytes(group), Pages::Use::kSparse);
  kernels->build_tables(activations(tokens * kColumns).data(), planes, group, tokens * groups, tables.data());
  std::array<float, kMaxLookupTokens * kStripRows> out{};
  rotate_through_memory(state, groups * tile_bytes(planes, group), [&](const uint8_t* tiles) {
    kernels->lookup_strip({tiles, planes, group, groups}, {tables.data(), groups * table_bytes(group)}, tokens,
                          out.data());
  });
}

void delta_step(benchmark::State& state, const Kernels* kernels) {
  constexpr size_t kSize = 128;
  const std::vector<float> x = activations(kSize);
  std::array<float, kSize> out{};
  const Pages matrices(kRotatedBytes, Pages::Use::kStreamed);
  std::fill_n(matrices.data<float>(), kRotatedBytes / sizeof(float), 0.1F);
  rotate_through_memory(state, kSize * kSize * sizeof(float), [&](const uint8_t* at) {
    auto* matrix = reinterpret_cast<float*>(matrices.data() + (at - memory().data()));
    kernels->delta_step({matrix, x.data(), x.data(), x.data(), 0.99F, 0.5F, kSize}, out.data());
  });
}

void plain_read(benchmark::State& state, const Kernels* kernels) {
  rotate_through_memory(state, 1 << 20, [&](const uint8_t* at) { kernels->read_memory(at, 1 << 20, 2304); });
}

void register_tier(const Kernels* tier) {
  const auto named = [tier](const char* kernel) { return std::string(tier->name) + "/" + kernel; };
  benchmark::RegisterBenchmark(named("read").c_str(), plain_read, tier);
  benchmark::RegisterBenchmark(named("delta_step").c_str(), delta_step, tier);
  auto* products = benchmark::RegisterBenchmark(named("look_up").c_str(), look_up, tier);
  products->ArgNames({"bits", "group", "tokens"});
  for (const int64_t tokens : {1, 4}) products->Args({1, 128, tokens})->Args({2, 128, tokens})->Args({2, 64, tokens});
}

}  // namespace
}  // namespace shohin::cpu

int main(int argc, char** argv) {
  for (const shohin::cpu::Kernels* tier : shohin::cpu::supported_tiers()) shohin::cpu::register_tier(tier);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
