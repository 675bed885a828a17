#pragma once

#include <span>

#include "cpu/matrix.h"
#include "platform/pages.h"

namespace shohin::cpu {

// Multiplies a weight matrix by a batch of activations on the thread pool. The result does not depend on the number of
// threads. It does not depend on the batch size either, except on the amx tier, which switches kernels for large
// batches.
class MatMul {
 public:
  enum class Write : uint8_t { kStore, kAdd };

  // The largest batch and the widest input that multiply() will be given.
  struct Limits {
    size_t tokens = 0;
    size_t columns = 0;
  };

  MatMul(const Kernels& kernels, ThreadPool& pool, const Hadamard& hadamard, Limits limits);
  static size_t scratch_bytes(const Hadamard& hadamard, Limits limits, size_t threads);

  // Computes out[token][first_output + row] = dot(matrix[row], x[token]), where x is [tokens][columns].
  void multiply(const Matrix& matrix, const float* x, size_t tokens, Strided<float> out, Write write);

 private:
  struct Job;

  void prepare(Job& job);
  void gemv(const Job& job) const;
  void gemm(const Job& job) const;
  float* scratch_of(size_t worker) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  const Hadamard& hadamard_;
  Limits limits_;
  Pages rotated_;
  Pages prepared_;
  Pages worker_scratch_;
};

// Computes out = H(signs * x) over signs.size() values, where H is the normalized block-wise Hadamard transform.
void rotate(const Kernels& kernels, const Hadamard& hadamard, std::span<const float> signs, const float* x, float* out);

}  // namespace shohin::cpu
