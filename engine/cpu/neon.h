#pragma once

#include <arm_neon.h>

#include <cstdint>

namespace shohin::cpu {

// The register types of the two Arm tiers. Each tier passes its own type as `Tier`, so that it gets a separate
// instantiation, compiled with its own flags.
template <class Tier>
struct NeonRegisters {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));

  static Floats load_fp16(const void* from) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(static_cast<const uint8_t*>(from))));
  }
};

}  // namespace shohin::cpu
