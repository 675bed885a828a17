#pragma once

#include "cpu/delta_rule.h"
#include "cpu/float_matmul.h"
#include "cpu/kernels.h"
#include "cpu/lut.h"
#include "cpu/vector_kernels.h"
#include "model/dequantize.h"

namespace shohin::cpu {

// Fills the kernel table for one instruction set. `Isa` supplies the register types, the table lookup loop and the FP16
// conversions. All other kernels are generic code, compiled for its registers.
template <class Isa>
constexpr Kernels make_tier(const char* name, MatmulKernel codes = {}) {
  using Vectors = VectorKernels<Isa>;
  using FloatKernels = FloatMatmul<Isa>;
  return {.name = name,
          .word_bytes = sizeof(typename Isa::Word),
          .lanes = Lanes<Isa>::kCount,
          .lut = {LutBuilder<Isa>::build, Isa::lut, sizeof(LookupTables), 8},
          .codes = codes,
          .unpack_tile = FloatKernels::unpack_tile,
          .dequantize = Dequantizer<Isa>::dequantize,
          .dot_rows = FloatKernels::dot_rows,
          .accumulate_f32 = FloatKernels::template accumulate<float>,
          .accumulate_f16 = FloatKernels::template accumulate<uint16_t>,
          .floats_to_fp16 = Isa::floats_to_fp16,
          .dequantize_kv_row = Vectors::dequantize_kv_row,
          .sum_of_squares = Vectors::sum_of_squares,
          .scale = Vectors::scale,
          .scale_by = Vectors::scale_by,
          .silu_mul = Vectors::silu_mul,
          .sigmoid_mul = Vectors::sigmoid_mul,
          .hadamard = Vectors::hadamard,
          .maximum = Vectors::maximum,
          .exponentials = Vectors::exponentials,
          .convolve = Vectors::convolve,
          .delta_scan = DeltaRule<Isa>::scan,
          .read_memory = Vectors::read_memory};
}

}  // namespace shohin::cpu
