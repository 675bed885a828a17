#pragma once

#include <functional>
#include <span>

#include "reference/weights.h"

namespace shohin::reference {

// This many positions share one pass over a dequantized row, so fewer are no cheaper.
constexpr size_t kPositionsAtOnce = 8;

// Divides `count` items into one range per thread, and calls work(first, end) for each range.
void spread_over(size_t threads, size_t count, const std::function<void(size_t, size_t)>& work);

// The matmul y[p][n] = sum over k of W[n][k] * x[p][k], where W is [rows][columns] and x is [positions][columns]. The
// rows are divided among threads. `used` is called with each part of the matrix that is no longer needed.
Rows multiply(const gguf::Tensor& matrix, const Rows& x, size_t threads, const std::function<void(Bytes)>& used = {});

// The normalized Walsh-Hadamard transform of each run of `block` values:
//   H(x)[i] = sum over j of (-1)^popcount(i & j) * x[j] / sqrt(block)
Vector hadamard(Vector x, size_t block);

// Simulates quantization to `bits` bits with one step size per `group` values, which fast engines apply to matmul
// inputs and to the KV cache. The parity checks derive their tolerances from the error that this causes.
//
// Values of equal magnitude, such as a 1-bit embedding row, would happen to round without any error, and the engine's
// own rounding would then look like a fault. To prevent that, the step is never finer than it would be for Gaussian
// values, and each value's grid is shifted by a different fraction of the step. `dither` shifts all of them further.
Vector round_to_bits(Vector x, size_t bits, size_t group, double dither = 0);

}  // namespace shohin::reference
