#pragma once

#include <functional>
#include <span>

#include "reference/weights.h"

namespace shohin::reference {

// Positions that share one pass over a decoded row. Fewer cost as much.
constexpr size_t kPositionsAtOnce = 8;

// Cuts `count` items into a run for each thread, and calls work(first, end) for each run.
void spread_over(size_t threads, size_t count, const std::function<void(size_t, size_t)>& work);

// y[p][n] = sum over k of W[n][k] * x[p][k], with rows spread over threads. `used` gets each part of the matrix that is
// done with.
Rows multiply(const gguf::Tensor& matrix, const Rows& x, size_t threads, const std::function<void(Bytes)>& used = {});

// H(x)[i] = sum over j of (-1)^popcount(i & j) * x[j] / sqrt(block), for each run of `block` values.
Vector hadamard(Vector x, size_t block);

// Rounds under one step for each `group` values, as fast engines do before a product and in their KV.
// Values of equal size, such as a 1-bit embedding row, would round without error by luck, and the engine's own way of
// rounding would then look like a fault. So the step is no finer than bell-shaped values get, and each value's grid is
// shifted by a different fraction of it.
Vector round_to_bits(Vector x, size_t bits, size_t group);

}  // namespace shohin::reference
