// The dotprod tier, which adds the int8 matmul (int8_matmul.h) to the neon tier. Each lane holds one row, and each sdot
// multiplies four codes per lane by the same four digits of the activations.
//
// This file is compiled with Armv8.2's dot product extension, so it must be reached only through select_tier().
#include "cpu/int8_matmul.h"
#include "cpu/neon.h"

namespace shohin::cpu {
namespace {

struct Dotprod : NeonRegisters<Dotprod> {
  static constexpr bool kSignedCodes = true;

  template <int kLargestCode, size_t kWords>
  static Ints dot(const Words (&codes)[kWords], const int8_t* digits) {
    int32x4_t sums = vdupq_n_s32(0);
    for (size_t i = 0; i < kWords; i += 4) {
      const int8x16_t sixteen = vld1q_s8(digits + 4 * i);
      sums = vdotq_laneq_s32(sums, vreinterpretq_s8_u32(codes[i]), sixteen, 0);
      sums = vdotq_laneq_s32(sums, vreinterpretq_s8_u32(codes[i + 1]), sixteen, 1);
      sums = vdotq_laneq_s32(sums, vreinterpretq_s8_u32(codes[i + 2]), sixteen, 2);
      sums = vdotq_laneq_s32(sums, vreinterpretq_s8_u32(codes[i + 3]), sixteen, 3);
    }
    return sums;
  }
};

}  // namespace

constinit const MatmulKernel kDotprodCodes = Int8Matmul<Dotprod>::matmul_kernel();

}  // namespace shohin::cpu
