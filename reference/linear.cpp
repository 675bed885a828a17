#include "reference/linear.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>

namespace shohin::reference {
namespace {

using Column = std::array<double, kPositionsAtOnce>;

// Each position's sum runs in plain column order. Keeping several side by side only hides the adder's latency.
Column dot(const Vector& weights, const std::vector<Column>& x) {
  Column sums{};
  for (size_t k = 0; k < weights.size(); ++k) {
    for (size_t p = 0; p < kPositionsAtOnce; ++p) sums[p] += weights[k] * x[k][p];
  }
  return sums;
}

void multiply_rows(const gguf::Tensor& matrix, size_t first, size_t end, const std::vector<std::vector<Column>>& x,
                   Rows& y) {
  // A few decoded rows at a time meet each group of positions while it is in the cache.
  Rows weights(8);
  for (size_t start = first; start < end; start += weights.size()) {
    const size_t count = std::min(weights.size(), end - start);
    for (size_t n = 0; n < count; ++n) decode_row(matrix, start + n, weights[n]);
    for (size_t group = 0; group < x.size(); ++group) {
      for (size_t n = 0; n < count; ++n) {
        const Column sums = dot(weights[n], x[group]);
        for (size_t p = group * kPositionsAtOnce; p < std::min(y.size(), (group + 1) * kPositionsAtOnce); ++p) {
          y[p][start + n] = sums[p % kPositionsAtOnce];
        }
      }
    }
  }
}

}  // namespace

Rows multiply(const gguf::Tensor& matrix, const Rows& x, size_t threads) {
  std::vector<std::vector<Column>> columns(ceil_div(x.size(), kPositionsAtOnce), std::vector<Column>(matrix.columns()));
  for (size_t p = 0; p < x.size(); ++p) {
    if (x[p].size() != matrix.columns()) fail("{} takes {} values, not {}", matrix.name, matrix.columns(), x[p].size());
    for (size_t k = 0; k < x[p].size(); ++k) columns[p / kPositionsAtOnce][k][p % kPositionsAtOnce] = x[p][k];
  }
  Rows y(x.size(), Vector(matrix.rows()));
  std::vector<std::future<void>> shares;
  for (size_t i = 0; i < threads; ++i) {
    shares.push_back(std::async(i == 0 ? std::launch::deferred : std::launch::async, [&, i] {
      multiply_rows(matrix, matrix.rows() * i / threads, matrix.rows() * (i + 1) / threads, columns, y);
    }));
  }
  for (std::future<void>& share : shares) share.get();
  return y;
}

Vector hadamard(Vector x, size_t block) {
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

Vector round_to_8_bits(Vector x, size_t group) {
  for (size_t first = 0; first < x.size(); first += group) {
    const std::span<double> values = std::span(x).subspan(first, std::min(group, x.size() - first));
    double top = 0;
    for (const double value : values) top = std::max(top, std::abs(value));
    if (top == 0) continue;
    for (double& value : values) value = std::round(value * 127 / top) * top / 127;
  }
  return x;
}

}  // namespace shohin::reference
