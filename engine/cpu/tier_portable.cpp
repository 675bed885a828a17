// The portable tier, which runs on any CPU. It uses whatever 128-bit vectors the compiler provides. Its table lookup is
// scalar, which makes it the easiest version of the method in lut.h to read.
#include <algorithm>
#include <array>

#include "cpu/tier.h"
#include "model/dequantize_row.h"

namespace shohin::cpu {
namespace {

struct Portable : PortableFp16 {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Word = uint8_t;
  static constexpr size_t kRegisters = 16;

  static Floats load_fp16(const void* from) {
    std::array<float, 4> values{};
    fp16_to_floats(static_cast<const uint8_t*>(from), values.size(), values.data());
    return load_unaligned<Floats>(values.data());
  }

  static Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
  static Ints load_bytes(const int8_t* from) { return Ints{from[0], from[1], from[2], from[3]}; }

  static void floats_to_fp16(const float* from, size_t count, uint16_t* to) {
    std::transform(from, from + count, to, float_to_fp16);
  }

  // Each byte of a plane holds eight columns of one row, as two indices into two consecutive 16-byte tables.
  static void lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
    for (size_t token = 0; token < tokens; ++token, out += kStripRows) {
      const LookupTables& tables = reinterpret_cast<const LookupTables*>(prepared)[token];
      const uint8_t* tile = piece.weights;
      for (size_t g = 0; g < piece.columns / piece.group; ++g) {
        std::array<int, kStripRows> sums{};
        for (size_t plane = 0; plane < piece.planes; ++plane) {
          for (int& sum : sums) sum *= 2;
          for (size_t step = 0; step < piece.group / 8; ++step, tile += kStripRows) {
            const uint8_t* entries = tables.entries + 4 * g * piece.group + 32 * step;
            for (size_t i = 0; i < kStripRows; ++i)
              sums[i] += entries[tile[i] & kNibbleMask] + entries[16 + (tile[i] >> 4)];
          }
        }
        for (size_t row = 0; row < kStripRows; ++row, tile += 2) {
          // The product is exact in double precision, so this does the job of a fused multiply-add.
          const double product = tables.groups[g].multiplier * (0x1p23 + sums[row]) + tables.groups[g].offset;
          out[row] += from_fp16(load_unaligned<uint16_t>(tile)) * static_cast<float>(product);
        }
      }
    }
  }
};

}  // namespace

constinit const Kernels kPortableKernels = make_tier<Portable>("portable");

}  // namespace shohin::cpu
