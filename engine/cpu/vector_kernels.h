#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"
#include "platform/bit_masks.h"

namespace shohin::cpu {

// Element-wise kernels and reductions over vectors of `count` floats, one register at a time.
template <class Isa>
struct VectorKernels {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  static constexpr size_t kLanes = L::kCount;
  using Bytes16 = uint8_t __attribute__((vector_size(16)));

  // Expands one row of a quantized KV cache to floats: `count` codes, followed by one FP16 scale per 32 codes.
  static void dequantize_kv_row(const uint8_t* __restrict row, size_t bits, size_t count, float* __restrict to) {
    const uint8_t* scales = row + count * bits / 8;
    for (size_t first = 0; first < count; first += 32, row += 4 * bits, to += 32) {
      const float scale = Isa::from_fp16(L::template load<uint16_t>(scales + first / 16));
      int8_t codes[32];
      if (bits == 8) {
        std::memcpy(codes, row, 32);
      } else {
        L::store(codes, (L::template load<Bytes16>(row) & kNibbleMask) - 8);
        L::store(codes + 16, (L::template load<Bytes16>(row) >> 4) - 8);
      }
      for (size_t i = 0; i < 32; i += kLanes) L::store(to + i, L::to_floats(Isa::load_bytes(codes + i)) * scale);
    }
  }

  // Returns the sum of x^2, for RMSNorm. Two accumulators hide the latency of the addition.
  static float sum_of_squares(const float* x, size_t count) {
    Floats even{};
    Floats odd{};
    for (size_t i = 0; i < count; i += 2 * kLanes) {
      even += L::load(x + i) * L::load(x + i);
      odd += L::load(x + i + kLanes) * L::load(x + i + kLanes);
    }
    return L::sum(even + odd);
  }

  static void scale(const float* x, float factor, size_t count, float* out) {
    for (size_t i = 0; i < count; i += kLanes) L::store(out + i, L::load(x + i) * factor);
  }

  static void scale_by(const float* x, float factor, const float* weight, size_t count, float* out) {
    for (size_t i = 0; i < count; i += kLanes) L::store(out + i, L::load(x + i) * factor * L::load(weight + i));
  }

  // Computes out = x * silu(gate), where silu(g) = g * sigmoid(g). This is the activation of SwiGLU.
  static void silu_mul(const float* x, const float* gate, size_t count, float* out) {
    for (size_t i = 0; i < count; i += kLanes) {
      const Floats g = L::load(gate + i);
      L::store(out + i, L::load(x + i) * g * L::sigmoid(g));
    }
  }

  static void sigmoid_mul(const float* x, const float* gate, size_t count, float* out) {
    for (size_t i = 0; i < count; i += kLanes) L::store(out + i, L::load(x + i) * L::sigmoid(L::load(gate + i)));
  }

  // The fast Walsh-Hadamard transform of each run of `block` values. It has log2(block) stages, each of which replaces
  // the pairs (a, b) that lie `stride` apart with (a + b, a - b). Strides within a register use shuffles.
  static void hadamard(float* x, size_t block, size_t count) {
    for (size_t i = 0; i < count; i += kLanes) L::store(x + i, butterflies(L::load(x + i), block));
    for (size_t stride = kLanes; stride < block; stride *= 2) {
      for (size_t start = 0; start < count; start += 2 * stride) {
        for (float* at = x + start; at < x + start + stride; at += kLanes) {
          const Floats a = L::load(at);
          const Floats b = L::load(at + stride);
          L::store(at, a + b);
          L::store(at + stride, a - b);
        }
      }
    }
  }

  static float maximum(const float* x, size_t count) {
    Floats top = L::all(x[0]);
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes) top = L::max(top, L::load(x + i));
    for (; i < count; ++i) top = L::max(top, L::all(x[i]));
    return L::largest(top);
  }

  // Returns the sum of exp(x - shift), the denominator of a softmax. If `out` is not null, it receives the terms.
  static float exponentials(const float* x, float shift, size_t count, float* out) {
    Floats sums{};
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      const Floats powers = L::exp(L::load(x + i) - shift);
      if (out != nullptr) L::store(out + i, powers);
      sums += powers;
    }
    float total = L::sum(sums);
    for (; i < count; ++i) {
      const float power = L::exp(L::all(x[i] - shift))[0];
      if (out != nullptr) out[i] = power;
      total += power;
    }
    return total;
  }

  // One step of DeltaNet's depthwise causal convolution, followed by SiLU. `taps` is [4][count], and `history` is
  // [3][count] with the oldest input first. The same pass shifts the new input into the history.
  static void convolve(Strided<const float> taps, Strided<float> history, const float* input, size_t count,
                       float* out) {
    for (size_t i = 0; i < count; i += kLanes) {
      Floats sum = L::load(taps.data + i) * L::load(history.data + i);
      for (size_t tap = 1; tap < 4; ++tap) {
        const Floats value = L::load(tap < 3 ? history.data + tap * history.stride + i : input + i);
        sum += L::load(taps.data + tap * taps.stride + i) * value;
        L::store(history.data + (tap - 1) * history.stride + i, value);
      }
      L::store(out + i, sum * L::sigmoid(sum));
    }
  }

  // XORs all the bytes together, so that the compiler cannot drop the loads.
  static uint32_t read_memory(const uint8_t* from, size_t count, size_t distance) {
    using Ints = typename L::Ints;
    Ints folded{};
    for (size_t line = 0; line < count; line += 64) {
      if (distance != 0) __builtin_prefetch(from + line + distance);
      for (size_t i = 0; i < 64; i += sizeof(Ints)) folded ^= L::template load<Ints>(from + line + i);
    }
    uint32_t result = 0;
    for (size_t i = 0; i < kLanes; ++i) result ^= static_cast<uint32_t>(folded[i]);
    return result;
  }

 private:
  // Does the stages of the Hadamard transform whose pairs lie within one register.
  template <size_t kStride = 1>
  static Floats butterflies(Floats x, size_t block) {
    if constexpr (kStride < kLanes) {
      if (kStride < block) {
        return butterflies<2 * kStride>(L::template swap<kStride>(x) - x * L::template signs<kStride>(), block);
      }
    }
    return x;
  }
};

}  // namespace shohin::cpu
