#pragma once

#include <span>

#include "cpu/matrix.h"
#include "platform/pages.h"

namespace shohin::cpu {

// Matrix products over a batch, spread over the pool. A result does not depend on the threads. Nor does it depend on
// the batch, unless the tier has a matrix unit.
class MatMul {
 public:
  enum class Write : uint8_t { kStore, kAdd };

  struct Limits {
    size_t tokens = 0;
    size_t columns = 0;
  };

  MatMul(const Kernels& kernels, ThreadPool& pool, const Hadamard& hadamard, Limits limits);
  static size_t scratch_bytes(const Hadamard& hadamard, Limits limits, size_t threads);

  // out[token][first_output + row], from x[token][column].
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

// out = H(signs * x), over as many values as there are signs.
void rotate(const Kernels& kernels, const Hadamard& hadamard, std::span<const float> signs, const float* x, float* out);

}  // namespace shohin::cpu
