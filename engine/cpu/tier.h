#pragma once

#include "cpu/float_products.h"
#include "cpu/kernels.h"
#include "cpu/vector_kernels.h"
#include "model/conventional.h"

namespace shohin::cpu {

// The steps that a table's largest sum takes. It is even so that activations of one size, whose sums are halves of the
// largest, are exact: their rounding errors would all point the same way and add up.
constexpr float kTableSteps = 126;

// The header of a table whose bytes count in steps of `step`, over activations that add up to `total`.
// With plane bits read as signs h and l, a 2-bit weight is h + l / 2 + 1 / 2: the last term is the same for every row.
template <class Isa>
TableHeader table_header(float step, float total, size_t planes, size_t group) {
  const auto bias = static_cast<float>(group) / 4 * 128;
  if (planes == 1) return {step, -bias * step};
  return {step / 2, total / 2 - 3 * bias * (step / 2)};
}

// A tier writes its own table look-up and half conversions, and gets the rest built for its registers.
template <class Isa>
constexpr Kernels make_tier(const char* name) {
  using Vectors = VectorKernels<Isa>;
  using Products = FloatProducts<Isa>;
  return {.name = name,
          .build_tables = Isa::build_tables,
          .lookup_strip = Isa::lookup_strip,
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
          .delta_step = Vectors::delta_step,
          .read_memory = Vectors::read_memory};
}

}  // namespace shohin::cpu
