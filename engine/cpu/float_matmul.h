#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"

namespace shohin::cpu {

// FP32 matmul kernels, for unquantized weights, for attention, and for all weights in exact mode. Each keeps a small
// tile of outputs in registers, so that every value that it loads is used several times.
template <class Isa>
struct FloatMatmul {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Ints = typename L::Ints;
  static constexpr size_t kLanes = L::kCount;

  // Computes out[token][r] = dot(rows[r], x[token]), where `rows` is [kDenseRows][columns]. The lanes run along the
  // columns, and three tokens share each load of the weights.
  static void dot_rows(const float* rows, size_t columns, Strided<const float> x, size_t tokens, float* out) {
    size_t t = 0;
    for (; t + 3 <= tokens; t += 3) dot_tile<3>(rows, columns, {x.data + t * x.stride, x.stride}, out + t * kDenseRows);
    for (; t < tokens; ++t) dot_tile<1>(rows, columns, {x.data + t * x.stride, x.stride}, out + t * kDenseRows);
  }

  // Computes out[rows][columns] += a[rows][depth] . b[depth][columns], where b is FP32 or FP16. The lanes run along the
  // columns of b and each element of a is broadcast, so no sum across lanes is needed.
  template <class Element>
  static void accumulate(const Accumulation& op) {
    // Six rows of sums and one row of b fill the registers.
    constexpr decltype(&accumulate_rows<Element, 1>) kByRows[] = {
        accumulate_rows<Element, 1>, accumulate_rows<Element, 2>, accumulate_rows<Element, 3>,
        accumulate_rows<Element, 4>, accumulate_rows<Element, 5>, accumulate_rows<Element, 6>};
    for (size_t row = 0; row < op.rows; row += 6) {
      kByRows[op.rows - row < 6 ? op.rows - row - 1 : 5](op, row);
    }
  }

  // Expands one low-bit tile (see kernels.h) into weights[group][kStripRows], with one row in each lane. The weight is
  // (2 * high + low - 1) * scale, which also covers 1-bit types when the missing low plane is read as zero.
  static void unpack_tile(const uint8_t* tile, size_t planes, size_t group, float* weights) {
    using Word = typename Isa::Word;
    constexpr size_t kWordColumns = 8 * sizeof(Word);
    const size_t plane_words = group / kWordColumns * kStripRows;
    int32_t words[2 * kMaxGroup / kWordColumns * kStripRows];
    for (size_t i = 0; i < planes * plane_words; ++i, tile += sizeof(Word)) {
      words[i] = static_cast<int32_t>(L::template load<Word>(tile));
    }
    for (size_t at = 0; at < plane_words; at += kLanes) {
      const size_t row = at % kStripRows;
      const Floats scale = Isa::load_fp16(tile + 2 * row);
      const auto high = L::template load<Ints>(words + at);
      const Ints low = planes == 2 ? L::template load<Ints>(words + plane_words + at) : Ints{};
      float* to = weights + (at - row) * kWordColumns + row;
      for (size_t column = 0; column < kWordColumns; ++column) {
        const auto bit = static_cast<int>(bit_of_column(column, sizeof(Word)));
        L::store(to + column * kStripRows, L::to_floats(2 * ((high >> bit) & 1) + ((low >> bit) & 1) - 1) * scale);
      }
    }
  }

 private:
  static Floats load(const float* from) { return L::load(from); }
  static Floats load(const uint16_t* from) { return Isa::load_fp16(from); }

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
  static void accumulate_rows(const Accumulation& op, size_t row) {
    constexpr size_t kVectors = Isa::kRegisters / 8;
    size_t column = 0;
    for (; column + kVectors * kLanes <= op.columns; column += kVectors * kLanes) {
      accumulate_tile<Element, kRows, kVectors>(op, row, column);
    }
    if constexpr (kVectors * kLanes > 32) {
      if (column < op.columns) accumulate_tile<Element, kRows, 32 / kLanes>(op, row, column);
    }
  }

  // A tile walks down the columns of b, a pattern that hardware prefetchers do not follow. To make up for that, the
  // tiles together prefetch the next operand (or b itself) in address order.
  template <class Element, size_t kRows, size_t kVectors>
  static void accumulate_tile(const Accumulation& op, size_t row, size_t column) {
    constexpr size_t kStepBytes = kVectors * kLanes * sizeof(Element);
    const Strided<const float> a{op.a.data + row * op.a.stride, op.a.stride};
    const Element* b = static_cast<const Element*>(op.b) + column;
    const auto* upcoming =
        static_cast<const uint8_t*>(op.upcoming != nullptr ? op.upcoming : op.b) + column * op.depth * sizeof(Element);
    Floats sums[kRows][kVectors] = {};
    for (size_t k = 0; k < op.depth; ++k, b += op.columns, upcoming += kStepBytes) {
      for (size_t line = 0; line < kStepBytes; line += 64) __builtin_prefetch(upcoming + line, 0, 2);
      Floats values[kVectors];
      for (size_t v = 0; v < kVectors; ++v) values[v] = load(b + v * kLanes);
      for (size_t r = 0; r < kRows; ++r) {
        for (size_t v = 0; v < kVectors; ++v) sums[r][v] += values[v] * a.data[r * a.stride + k];
      }
    }
    const Strided<float> out{op.out.data + row * op.out.stride + column, op.out.stride};
#pragma GCC unroll 6
    for (size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        float* at = out.data + r * out.stride + v * kLanes;
        L::store(at, load(at) + sums[r][v]);
      }
    }
  }
};

}  // namespace shohin::cpu
