#pragma once

#include "cpu/delta_rule.h"
#include "cpu/float_products.h"
#include "cpu/kernels.h"
#include "cpu/tables.h"
#include "cpu/vector_kernels.h"
#include "model/conventional.h"

namespace shohin::cpu {

// A tier writes its own table look-up and half conversions, and gets the rest built for its registers.
template <class Isa>
constexpr Kernels make_tier(const char* name, StripProduct codes = {}) {
  using Vectors = VectorKernels<Isa>;
  using Products = FloatProducts<Isa>;
  return {.name = name,
          .word_bytes = sizeof(typename Isa::Word),
          .lanes = Lanes<Isa>::kCount,
          .look_up = {TableBuilder<Isa>::build, Isa::look_up, sizeof(Tables), 8},
          .codes = codes,
          .unpack_tile = Products::unpack_tile,
          .decode = ConventionalDecoder<Isa>::decode,
          .dot_rows = Products::dot_rows,
          .accumulate_f32 = Products::template accumulate<float>,
          .accumulate_f16 = Products::template accumulate<uint16_t>,
          .narrow_to_halves = Isa::narrow_to_halves,
          .dequantize_kv_row = Vectors::dequantize_kv_row,
          .sum_of_squares = Vectors::sum_of_squares,
          .scale = Vectors::scale,
          .scale_by = Vectors::scale_by,
          .times_silu = Vectors::times_silu,
          .times_sigmoid = Vectors::times_sigmoid,
          .hadamard = Vectors::hadamard,
          .maximum = Vectors::maximum,
          .exponentials = Vectors::exponentials,
          .convolve = Vectors::convolve,
          .delta_scan = DeltaRule<Isa>::scan,
          .read_memory = Vectors::read_memory};
}

}  // namespace shohin::cpu
