#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"

namespace shohin::cpu {

// The gated delta rule, for one head and a few consecutive tokens. The state S is [size][size], with the key index
// first, and q, k, v and out are [size]. For each token:
//   S     = decay * S
//   error = beta * (v - S^T k)
//   S     = S + k error^T
//   out   = S^T q
//
// The columns of S are independent of each other, so a band of columns goes through all the tokens while it is in the
// L1 cache. Computing the next token's S^T k during the update leaves one pass over the band per token instead of two.
template <class Isa>
class DeltaRule {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  static constexpr size_t kLanes = L::kCount;

 public:
  static void scan(const DeltaScan& scan) {
    size_t column = 0;
    for (; column + 4 * kLanes <= scan.size; column += 4 * kLanes) scan_band<4>(scan, column);
    if constexpr (4 * kLanes > 32) {
      if (column < scan.size) scan_band<32 / kLanes>(scan, column);
    }
  }

 private:
  // Scans kVectors registers' worth of columns. `recalled` holds S^T k for the token that comes next.
  template <size_t kVectors>
  static void scan_band(const DeltaScan& scan, size_t column) {
    // In the state matrix, a band's rows are a power of two apart and would compete for a few cache sets. Between the
    // first token and the last, the band is therefore kept in this contiguous buffer.
    alignas(64) float packed[kMaxDeltaSize * kVectors * kLanes];
    const Strided<float> home{scan.matrix + column, scan.size};
    Floats recalled[kVectors] = {};
    for (size_t a = 0; a < scan.size; ++a) {
      for (size_t v = 0; v < kVectors; ++v) {
        recalled[v] += L::load(home.data + a * home.stride + v * kLanes) * scan.tokens->key[a];
      }
    }
    Strided<float> from = home;
    for (size_t t = 0; t + 1 < scan.count; ++t) {
      const Strided<float> to{packed, kVectors * kLanes};
      update<true>(scan, t, column, from, to, recalled);
      from = to;
    }
    update<false>(scan, scan.count - 1, column, from, home, recalled);
  }

  // In one pass over the band, this applies token t's update, computes its output, and computes S^T k for token t + 1.
  template <bool kRecallsNext, size_t kVectors>
  [[gnu::always_inline]] static void update(const DeltaScan& scan, size_t t, size_t column, Strided<float> from,
                                            Strided<float> to, Floats (&recalled)[kVectors]) {
    const DeltaToken* token = scan.tokens + t;
    const float decay = token->decay;
    Floats error[kVectors];
    Floats read[kVectors] = {};
    for (size_t v = 0; v < kVectors; ++v) {
      error[v] = (L::load(token->value + column + v * kLanes) - recalled[v] * decay) * token->beta;
      recalled[v] = Floats{};
    }
    for (size_t a = 0, size = scan.size; a < size; ++a, from.data += from.stride, to.data += to.stride) {
      const float key = token->key[a];
      const float query = token->query[a];
      const float next_key = kRecallsNext ? token[1].key[a] : 0;
      for (size_t v = 0; v < kVectors; ++v) {
        // The FMA is explicit because Clang would otherwise fuse a different multiplication in each instantiation of
        // this function, and the result would depend on how the tokens are split into batches.
        const Floats updated = Isa::multiply_add(L::load(from.data + v * kLanes), L::all(decay), error[v] * key);
        L::store(to.data + v * kLanes, updated);
        read[v] += updated * query;
        if constexpr (kRecallsNext) recalled[v] += updated * next_key;
      }
    }
    for (size_t v = 0; v < kVectors; ++v) L::store(scan.out.data + t * scan.out.stride + column + v * kLanes, read[v]);
  }
};

}  // namespace shohin::cpu
