#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

// Expected values with bounds on their rounding errors.
namespace shohin::shader_test {

// The relative error of one FP32 operation, and of one conversion to FP16. Each is a whole unit in the last place,
// because Vulkan lets a device round towards zero.
constexpr double kFp32Error = 0x1p-23;
constexpr double kFp16Error = 0x1p-10;
// A device may flush an FP16 below this to zero.
constexpr double kSmallestFp16 = 0x1p-14;

// The error of an FP32 sum, relative to the sum of its terms' sizes. The worst case grows with the number of terms, and
// would hide a wrong weight in a long row. But independent errors grow with its square root (Higham and Mary, 2019).
inline double sum_error(size_t terms) { return 2 * std::sqrt(static_cast<double>(terms)) * kFp32Error; }
// The relative error that Vulkan allows exp(x).
inline double exp_error(double x) { return (3 + 2 * std::abs(x)) * kFp32Error; }

// What one element of an output must be. The operators carry the bound through FP32 arithmetic.
struct Expected {
  enum class Kind : uint8_t { kValue, kUntouched, kAnything };

  double value = 0;
  double bound = 0;
  Kind kind = Kind::kValue;
};

constexpr Expected kUntouched{.kind = Expected::Kind::kUntouched};
constexpr Expected kAnything{.kind = Expected::Kind::kAnything};

Expected operator+(const Expected& a, const Expected& b);
Expected operator*(const Expected& a, const Expected& b);
Expected sigmoid(const Expected& x);
Expected silu(const Expected& x);
// 1 / sqrt(sum(x^2) / divisor + epsilon): the factor of an RMS norm, or with a divisor of 1 that of an L2 norm.
Expected norm_factor(std::span<const Expected> x, size_t divisor, double epsilon);

std::vector<Expected> exactly(std::span<const float> values);

// Fails the test, naming the first wrong element by its row and column. NaN passes only where nothing was to be
// written.
void expect_within(std::string_view what, std::span<const float> actual, std::span<const Expected> expected,
                   size_t columns);

}  // namespace shohin::shader_test
