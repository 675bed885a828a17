#include "reference/linear.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <numbers>

namespace shohin::reference {
namespace {

using Column = std::array<double, kPositionsAtOnce>;

constexpr size_t kRowsAtOnce = 3;
using Sums = std::array<Column, kRowsAtOnce>;

// sums[n][p] = sum over k of weights[n][k] * x[k][p]. Each sum is accumulated in plain column order. Several are
// computed side by side only to share loads and to hide the latency of the additions.
Sums dot(const Rows& weights, const std::vector<Column>& x) {
  Sums sums{};
  for (size_t k = 0; k < x.size(); ++k) {
    for (size_t n = 0; n < kRowsAtOnce; ++n) {
      for (size_t p = 0; p < kPositionsAtOnce; ++p) sums[n][p] += weights[n][k] * x[k][p];
    }
  }
  return sums;
}

// Computes y[p][n] for the rows n from `first` to `end`. x is [position / kPositionsAtOnce][column][position %
// kPositionsAtOnce].
void multiply_rows(const gguf::Tensor& matrix, size_t first, size_t end, const std::vector<std::vector<Column>>& x,
                   Rows& y) {
  Rows weights(kRowsAtOnce, Vector(matrix.columns()));
  for (size_t start = first; start < end; start += kRowsAtOnce) {
    const size_t count = std::min(kRowsAtOnce, end - start);
    for (size_t n = 0; n < count; ++n) dequantize_row(matrix, start + n, weights[n]);
    for (size_t group = 0; group < x.size(); ++group) {
      const Sums sums = dot(weights, x[group]);
      for (size_t p = group * kPositionsAtOnce; p < std::min(y.size(), (group + 1) * kPositionsAtOnce); ++p) {
        for (size_t n = 0; n < count; ++n) y[p][start + n] = sums[n][p % kPositionsAtOnce];
      }
    }
  }
}

}  // namespace

void spread_over(size_t threads, size_t count, const std::function<void(size_t, size_t)>& work) {
  std::vector<std::future<void>> shares;
  shares.reserve(threads);
  for (size_t i = 0; i < threads; ++i) {
    shares.push_back(std::async(i == 0 ? std::launch::deferred : std::launch::async, std::cref(work),
                                count * i / threads, count * (i + 1) / threads));
  }
  for (std::future<void>& share : shares) share.get();
}

Rows multiply(const gguf::Tensor& matrix, const Rows& x, size_t threads, const std::function<void(Bytes)>& used) {
  constexpr size_t kRowsPerPart = 32768;
  std::vector<std::vector<Column>> columns(ceil_div(x.size(), kPositionsAtOnce), std::vector<Column>(matrix.columns()));
  for (size_t p = 0; p < x.size(); ++p) {
    if (x[p].size() != matrix.columns()) fail("{} takes {} values, not {}", matrix.name, matrix.columns(), x[p].size());
    for (size_t k = 0; k < x[p].size(); ++k) columns[p / kPositionsAtOnce][k][p % kPositionsAtOnce] = x[p][k];
  }
  Rows y(x.size(), Vector(matrix.rows()));
  for (size_t done = 0; done < matrix.rows(); done += kRowsPerPart) {
    const size_t rows = std::min(kRowsPerPart, matrix.rows() - done);
    spread_over(threads, rows,
                [&](size_t first, size_t end) { multiply_rows(matrix, done + first, done + end, columns, y); });
    if (used) used(matrix.data.subspan(done * matrix.row_bytes(), rows * matrix.row_bytes()));
  }
  return y;
}

Vector hadamard(Vector x, size_t block) {
  // For each bit of the index, replace the pairs (low, high) that differ only in that bit with (low + high, low -
  // high).
  for (size_t bit = 1; bit < block; bit *= 2) {
    for (size_t i = 0; i < x.size(); ++i) {
      if ((i & bit) != 0) continue;
      const double low = x[i];
      const double high = x.at(i + bit);
      x[i] = low + high;
      x[i + bit] = low - high;
    }
  }
  for (double& value : x) value /= std::sqrt(static_cast<double>(block));
  return x;
}

Vector round_to_bits(Vector x, size_t bits, size_t group, double dither) {
  // The typical ratio of the largest of 32 Gaussian values to their root mean square.
  constexpr double kBellPeak = 2.2;
  const double steps = std::exp2(bits - 1) - 1;
  for (size_t first = 0; first < x.size(); first += group) {
    const std::span<double> values = std::span(x).subspan(first, std::min(group, x.size() - first));
    double top = 0;
    double squares = 0;
    for (const double value : values) {
      top = std::max(top, std::abs(value));
      squares += value * value;
    }
    const double step = std::max(top, kBellPeak * std::sqrt(squares / static_cast<double>(values.size()))) / steps;
    for (size_t i = 0; step > 0 && i < values.size(); ++i) {
      const double shift = std::fmod(static_cast<double>(first + i) * std::numbers::phi + dither, 1);
      values[i] = (std::round(values[i] / step + shift) - shift) * step;
    }
  }
  return x;
}

}  // namespace shohin::reference
