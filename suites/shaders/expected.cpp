#include "suites/shaders/expected.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace shohin::shader_test {

Expected operator+(const Expected& a, const Expected& b) {
  return {a.value + b.value, a.bound + b.bound + kFp32Error * (std::abs(a.value) + std::abs(b.value))};
}

Expected operator*(const Expected& a, const Expected& b) {
  const double product = a.value * b.value;
  return {product, std::abs(a.value) * b.bound + std::abs(b.value) * a.bound + a.bound * b.bound +
                       kFp32Error * std::abs(product)};
}

// Its slope is at most 1/4. The addition and the division cost four more roundings.
Expected sigmoid(const Expected& x) {
  const double value = 1 / (1 + std::exp(-x.value));
  return {value, x.bound / 4 + value * (exp_error(x.value) + 4 * kFp32Error)};
}

Expected silu(const Expected& x) { return x * sigmoid(x); }

// The square root halves the relative error of the sum. The division and inversesqrt() cost six more roundings.
Expected norm_factor(std::span<const Expected> x, size_t divisor, double epsilon) {
  double sum = epsilon * static_cast<double>(divisor);
  double error = 0;
  for (const Expected& element : x) {
    sum += element.value * element.value;
    error += (element * element).bound;
  }
  const double factor = std::sqrt(static_cast<double>(divisor) / sum);
  return {factor, factor * ((error / sum + sum_error(x.size())) / 2 + 6 * kFp32Error)};
}

std::vector<Expected> exactly(std::span<const float> values) {
  std::vector<Expected> expected;
  expected.reserve(values.size());
  for (const float value : values) expected.push_back(std::isnan(value) ? kUntouched : Expected{value});
  return expected;
}

void expect_within(std::string_view what, std::span<const float> actual, std::span<const Expected> expected,
                   size_t columns) {
  ASSERT_EQ(actual.size(), expected.size()) << what;
  size_t wrong = 0;
  std::string first;
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto [value, bound, kind] = expected[i];
    const bool untouched = kind == Expected::Kind::kUntouched;
    const bool right = untouched ? std::isnan(actual[i]) : std::abs(actual[i] - value) <= bound;
    if (right || kind == Expected::Kind::kAnything || wrong++ > 0) continue;
    first = fmt::format("row {}, column {} is {}, and should be {}", i / columns, i % columns, actual[i],
                        untouched ? "untouched" : fmt::format("{:.9g} within {:.3g}", value, bound));
  }
  if (wrong > 0) ADD_FAILURE() << fmt::format("{}: {} of {} values are wrong; {}", what, wrong, actual.size(), first);
}

}  // namespace shohin::shader_test
