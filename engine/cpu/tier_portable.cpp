// Runs on any processor: 128-bit vectors as the compiler provides them, and a scalar table look-up.
#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/tier.h"
#include "model/decode_row.h"

namespace shohin::cpu {
namespace {

struct Portable : PortableHalves {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));

  static Floats load_halves(const void* from) {
    std::array<float, 4> values{};
    widen_halves(static_cast<const uint8_t*>(from), values.size(), values.data());
    return load_unaligned<Floats>(values.data());
  }

  static void narrow_to_halves(const float* from, size_t count, uint16_t* to) {
    std::transform(from, from + count, to, float_to_half);
  }

  static void build_tables(const float* x, size_t planes, size_t group, size_t groups, uint8_t* tables) {
    for (size_t g = 0; g < groups; ++g, x += group) {
      float top = 1e-20F;
      float total = 0;
      for (size_t i = 0; i < group; i += 4) {
        top = std::max(top, std::abs(x[i]) + std::abs(x[i + 1]) + std::abs(x[i + 2]) + std::abs(x[i + 3]));
        total += x[i] + x[i + 1] + x[i + 2] + x[i + 3];
      }
      // 0 * total carries a NaN or an infinity into the result, which bytes cannot.
      store_unaligned(tables, table_header<Portable>(top / kTableSteps + 0 * total, total, planes, group));
      tables += sizeof(TableHeader);
      for (size_t i = 0; i < group; i += 4) {
        for (unsigned signs = 0; signs < 16; ++signs) {
          float sum = 0;
          for (unsigned bit = 0; bit < 4; ++bit) sum += (signs >> bit & 1) != 0 ? x[i + bit] : -x[i + bit];
          // The addition rounds to an integer and leaves it in the low bits.
          *tables++ = static_cast<uint8_t>(std::bit_cast<uint32_t>(sum * (kTableSteps / top) + (0x1.8p23F + 128)));
        }
      }
    }
  }

  static void lookup_strip(const Strip& strip, Strided<const uint8_t> tables, size_t tokens, float* out) {
    std::fill_n(out, tokens * kStripRows, 0.0F);
    for (size_t token = 0; token < tokens; ++token) {
      const uint8_t* tile = strip.tiles;
      const uint8_t* table = tables.data + token * tables.stride;
      for (size_t g = 0; g < strip.groups; ++g, table += sizeof(TableHeader) + 4 * strip.group) {
        std::array<int, kStripRows> sums{};
        for (size_t plane = 0; plane < strip.planes; ++plane) {
          for (int& sum : sums) sum *= 2;
          for (size_t step = 0; step < strip.group / 8; ++step, tile += kStripRows) {
            const uint8_t* entries = table + sizeof(TableHeader) + 32 * step;
            for (size_t i = 0; i < kStripRows; ++i) sums[i] += entries[tile[i] & 15] + entries[16 + (tile[i] >> 4)];
          }
        }
        const auto header = load_unaligned<TableHeader>(table);
        for (size_t row = 0; row < kStripRows; ++row, tile += 2) {
          const float product = header.multiplier * static_cast<float>(sums[4 * (row % 8) + row / 8]) + header.offset;
          out[token * kStripRows + row] += half(load_unaligned<uint16_t>(tile)) * product;
        }
      }
    }
  }
};

}  // namespace

constinit const Kernels kPortableKernels = make_tier<Portable>("portable");

}  // namespace shohin::cpu
