#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"

namespace shohin::cpu {

// Products in f32: conventional weights, attention, and low-bit weights in exact mode. Kernels documents each.
template <class Isa>
struct FloatProducts {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Ints = typename L::Ints;
  static constexpr size_t kLanes = L::kCount;

  static void dot_rows(const float* rows, size_t columns, Strided<const float> x, size_t tokens, float* out) {
    size_t t = 0;
    for (; t + 3 <= tokens; t += 3) dot_tile<3>(rows, columns, {x.data + t * x.stride, x.stride}, out + t * kDenseRows);
    for (; t < tokens; ++t) dot_tile<1>(rows, columns, {x.data + t * x.stride, x.stride}, out + t * kDenseRows);
  }

  template <class Element>
  static void accumulate(Strided<const float> a, const void* b, size_t rows, size_t depth, size_t columns,
                         Strided<float> out) {
    // Six rows of two vectors fill the registers.
    constexpr decltype(&accumulate_tile<Element, 1>) kTiles[] = {
        accumulate_tile<Element, 1>, accumulate_tile<Element, 2>, accumulate_tile<Element, 3>,
        accumulate_tile<Element, 4>, accumulate_tile<Element, 5>, accumulate_tile<Element, 6>};
    for (size_t row = 0; row < rows; row += 6) {
      kTiles[rows - row < 6 ? rows - row - 1 : 5]({a.data + row * a.stride, a.stride}, static_cast<const Element*>(b),
                                                  depth, columns, {out.data + row * out.stride, out.stride});
    }
  }

  static void unpack_tile(const uint8_t* tile, size_t planes, size_t group, float* weights) {
    const size_t plane_bytes = group / 8 * kStripRows;
    for (size_t lane = 0; lane < 8; lane += kLanes) {
      for (int quarter = 0; quarter < 4; ++quarter) {
        const size_t row = 8 * static_cast<size_t>(quarter) + lane;
        const Floats scale = Isa::load_halves(tile + planes * plane_bytes + 2 * row);
        for (size_t step = 0; step < group / 8; ++step) {
          const uint8_t* bytes = tile + step * kStripRows + 4 * lane;
          Ints high = L::template load<Ints>(bytes) >> 8 * quarter;
          Ints low = planes == 2 ? L::template load<Ints>(bytes + plane_bytes) >> 8 * quarter : Ints{};
          for (size_t bit = 0; bit < 8; ++bit, high >>= 1, low >>= 1) {
            const Ints weight = 2 * (high & 1) + (low & 1) - 1;
            L::store(weights + (8 * step + bit) * kStripRows + row, __builtin_convertvector(weight, Floats) * scale);
          }
        }
      }
    }
  }

 private:
  static Floats load(const float* from) { return L::load(from); }
  static Floats load(const uint16_t* from) { return Isa::load_halves(from); }

  template <size_t kTokens>
  static void dot_tile(const float* rows, size_t columns, Strided<const float> x, float* out) {
    Floats sums[kTokens][kDenseRows] = {};
    for (size_t i = 0; i < columns; i += kLanes) {
      for (size_t r = 0; r < kDenseRows; ++r) {
        const Floats weights = load(rows + r * columns + i);
        for (size_t t = 0; t < kTokens; ++t) sums[t][r] += weights * load(x.data + t * x.stride + i);
      }
    }
    for (size_t t = 0; t < kTokens; ++t) {
      for (size_t r = 0; r < kDenseRows; ++r) out[t * kDenseRows + r] = L::sum(sums[t][r]);
    }
  }

  template <class Element, size_t kRows>
  static void accumulate_tile(Strided<const float> a, const Element* b, size_t depth, size_t columns,
                              Strided<float> out) {
    for (size_t column = 0; column < columns; column += 2 * kLanes) {
      Floats left[kRows] = {};
      Floats right[kRows] = {};
      for (size_t k = 0; k < depth; ++k) {
        const Floats b_left = load(b + k * columns + column);
        const Floats b_right = load(b + k * columns + column + kLanes);
        for (size_t r = 0; r < kRows; ++r) {
          left[r] += b_left * a.data[r * a.stride + k];
          right[r] += b_right * a.data[r * a.stride + k];
        }
      }
      for (size_t r = 0; r < kRows; ++r) {
        float* at = out.data + r * out.stride + column;
        L::store(at, load(at) + left[r]);
        L::store(at + kLanes, load(at + kLanes) + right[r]);
      }
    }
  }
};

}  // namespace shohin::cpu
