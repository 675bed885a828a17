// Measures the single-threaded speed of every CPU kernel on every tier. The largest operand cycles through more memory
// than any cache holds, because decoding never finds its weights or state in a cache. The reported items are
// multiply-adds.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "cpu/matrix.h"
#include "harness/synth/random.h"
#include "model/kv_format.h"
#include "platform/pages.h"

namespace shohin::cpu {
namespace {

using gguf::Type;

constexpr size_t kRotatedBytes = size_t{512} << 20;
constexpr size_t kColumns = 5120;
constexpr size_t kMaxTokens = 32;

// Fills memory so that every 16 bits are an FP16 value near 0.01, and every 32 bits are a small normal float.
void fill(const Pages& pages) {
  constexpr uint64_t kFp16Fractions = 0x03ff03ff03ff03ff;
  constexpr uint64_t kFp16Exponents = 0x2000200020002000;
  synth::Random random(0, "memory");
  for (size_t i = 0; i < pages.size() / 8; ++i) {
    pages.data<uint64_t>()[i] = (random.next() & kFp16Fractions) | kFp16Exponents;
  }
}

struct Operands {
  Pages rotated{kRotatedBytes, Pages::Use::kStreamed};
  Pages activations{kMaxTokens * kColumns * sizeof(float), Pages::Use::kStreamed};
  Pages results{kMaxTokens * kColumns * sizeof(float), Pages::Use::kStreamed};
  Pages prepared{kMaxTokens * kColumns / kPieceColumns * kMaxPieceBytes, Pages::Use::kStreamed};
  const float* x = activations.data<float>();
  float* out = results.data<float>();
  bool spoilt = true;

  Operands() {
    synth::Random random(0, "activations");
    for (const Pages* pages : {&results, &prepared}) std::fill_n(pages->data(), pages->size(), 0);
    std::generate_n(activations.data<float>(), kMaxTokens * kColumns, [&] { return 0.08F * random.bell(); });
  }
};

struct Case {
  std::string name;
  size_t bytes;  // How much of the large operand one step uses.
  std::function<void(uint8_t* at)> step;
  size_t multiply_adds = 0;
  bool writes = false;
  std::function<void()> set_up = [] {};
};

void run(benchmark::State& state, const Case& each, Operands& operands) {
  if (operands.spoilt) fill(operands.rotated);
  operands.spoilt = each.writes;
  each.set_up();
  // Each run continues where the previous one ended, in memory that is not cached.
  static size_t at = 0;
  while (state.KeepRunning()) {
    if (at + 2 * each.bytes > kRotatedBytes) at = 0;
    each.step(operands.rotated.data() + at);
    benchmark::ClobberMemory();
    at += round_up(each.bytes, 64);
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(each.bytes));
  if (each.multiply_adds > 0) state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(each.multiply_adds));
}

float* floats(uint8_t* at) { return reinterpret_cast<float*>(at); }

// One step multiplies one piece of a strip. The activations stay in the cache, as they do in MatMul.
void add_matmul(std::vector<Case>& cases, const std::string& name, const MatmulKernel& kernel, Type type,
                const std::vector<size_t>& batches, Operands& operands) {
  if (!kernel) return;
  const LowBitFormat format = low_bit_format(type).value_or(LowBitFormat{});
  const StripPiece shape{type, format.bits, format.group, kernel.piece_columns};
  const std::string stem = name + "/" + std::string(gguf::info(type).name);
  uint8_t* prepared = operands.prepared.data();
  cases.push_back(
      {stem + "/prepare", 4 * kernel.piece_columns, [=](uint8_t* at) { kernel.prepare(shape, floats(at), prepared); }});
  for (const size_t tokens : batches) {
    const auto step = [=, out = operands.out](const uint8_t* at) {
      StripPiece piece = shape;
      piece.weights = at;
      piece.upcoming = at + kPrefetchBytes;
      kernel.multiply(piece, prepared, tokens, out);
    };
    const auto set_up = [=, x = operands.x] {
      for (size_t t = 0; t < tokens; ++t) kernel.prepare(shape, x + t * kColumns, prepared + t * kernel.piece_bytes);
    };
    cases.push_back({stem + "/tokens:" + std::to_string(tokens),
                     kStripRows * gguf::encoded_bytes(type, kernel.piece_columns), step,
                     tokens * kStripRows * kernel.piece_columns, false, set_up});
  }
}

void add_matmuls(std::vector<Case>& cases, const Kernels& k, Operands& operands) {
  const float* x = operands.x;
  float* out = operands.out;
  for (const Type type : {Type::kQ1_0, Type::kPQ2_0, Type::kQ2_0}) {
    add_matmul(cases, "lut", k.lut, type, {1, 4, 8}, operands);
    add_matmul(cases, "tiles", k.tiles, type, {16, kMaxTokens}, operands);
  }
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    if (low_bit_format(type.type)) continue;
    if (type.block_weights > 1) add_matmul(cases, "codes", k.codes, type.type, {1, 8}, operands);
    cases.push_back({"dequantize/" + std::string(type.name), gguf::encoded_bytes(type.type, kColumns),
                     [=, &k](uint8_t* at) { k.dequantize(type.type, at, kColumns, out); }});
  }
  cases.push_back({"unpack_tile", tile_bytes(1, 128), [=, &k](uint8_t* at) { k.unpack_tile(at, 1, 128, out); }});
  cases.push_back({"dot_rows", kDenseRows * kColumns * 4,
                   [=, &k](uint8_t* at) { k.dot_rows(floats(at), kColumns, {x, kColumns}, 3, out); },
                   3 * kDenseRows * kColumns});
}

// These use the 27B's sizes: six query heads on a KV page of 64 positions with head_dim 256, and a DeltaNet head of
// 128.
void add_mixers(std::vector<Case>& cases, const Kernels& k, const float* x, float* out) {
  for (const size_t element : {size_t{2}, size_t{4}}) {
    for (const size_t depth : {size_t{256}, size_t{64}}) {
      const size_t bytes = element * 256 * 64;
      const auto accumulate = element == 2 ? k.accumulate_f16 : k.accumulate_f32;
      cases.push_back(
          {"accumulate_f" + std::to_string(8 * element) + (depth == 256 ? "/keys" : "/values"), bytes,
           [=](uint8_t* at) { accumulate({{x, depth}, at, 6, depth, 256 * 64 / depth, {out, 256}, at + bytes}); },
           size_t{6} * 256 * 64});
    }
  }
  for (const KvType type : {KvType::kQ8, KvType::kQ4}) {
    cases.push_back({"dequantize_kv_row/" + std::string(name_of(type)), kv_row_bytes(type, 256),
                     [=, &k](uint8_t* at) { k.dequantize_kv_row(at, bits_of(type), 256, out); }});
  }
  constexpr size_t kSize = 128;
  DeltaToken token{.decay = 0.99F, .beta = 0.5F};
  for (float* part : {token.query, token.key, token.value}) std::copy_n(x, kSize, part);
  for (const size_t count : {size_t{1}, size_t{16}}) {
    const auto step = [=, &k, tokens = std::vector(count, token)](uint8_t* at) {
      k.delta_scan({floats(at), kSize, tokens.data(), count, {out, kSize}});
    };
    cases.push_back(
        {"delta_scan/tokens:" + std::to_string(count), kSize * kSize * 4, step, count * 3 * kSize * kSize, true});
  }
  cases.push_back({"convolve", 3 * kSize * 4,
                   [=, &k](uint8_t* at) { k.convolve({x, kSize}, {floats(at), kSize}, x, kSize, out); }, 4 * kSize,
                   true});
}

void add_vectors(std::vector<Case>& cases, const Kernels& k, const float* x, float* out) {
  const auto add = [&](const char* name, auto step) {
    cases.push_back({name, 4 * kColumns, [step](uint8_t* at) { step(floats(at)); }});
  };
  add("floats_to_fp16", [=, &k](float* at) { k.floats_to_fp16(at, kColumns, reinterpret_cast<uint16_t*>(out)); });
  add("sum_of_squares", [&k](float* at) { k.sum_of_squares(at, kColumns); });
  add("scale", [=, &k](float* at) { k.scale(at, 2, kColumns, out); });
  add("scale_by", [=, &k](float* at) { k.scale_by(at, 2, x, kColumns, out); });
  add("silu_mul", [=, &k](float* at) { k.silu_mul(at, x, kColumns, out); });
  add("sigmoid_mul", [=, &k](float* at) { k.sigmoid_mul(at, x, kColumns, out); });
  add("maximum", [&k](float* at) { k.maximum(at, kColumns); });
  add("exponentials", [=, &k](float* at) { k.exponentials(at, 1, kColumns, out); });
  // This works on a copy, as the engine does. In place, the values would grow without bound.
  add("hadamard", [=, &k](float* at) {
    std::copy_n(at, kColumns, out);
    k.hadamard(out, 1024, kColumns);
  });
  cases.push_back({"read_memory", size_t{1} << 20, [&k](uint8_t* at) { k.read_memory(at, 1 << 20, kPrefetchBytes); }});
}

}  // namespace
}  // namespace shohin::cpu

int main(int argc, char** argv) {
  using namespace shohin::cpu;
  benchmark::Initialize(&argc, argv);
  Operands operands;
  for (const Kernels* tier : supported_tiers()) {
    std::vector<Case> cases;
    add_matmuls(cases, *tier, operands);
    add_mixers(cases, *tier, operands.x, operands.out);
    add_vectors(cases, *tier, operands.x, operands.out);
    for (const Case& each : cases) {
      benchmark::RegisterBenchmark((tier->name + ("/" + each.name)).c_str(),
                                   [each, &operands](benchmark::State& state) { run(state, each, operands); });
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
