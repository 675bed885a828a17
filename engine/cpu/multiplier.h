#pragma once

#include <span>

#include "cpu/matrix.h"
#include "platform/pages.h"

namespace shohin::cpu {

// Matrix products over a batch, spread over the pool. A result depends neither on the threads nor on the batch.
class Multiplier {
 public:
  enum class Write : uint8_t { kStore, kAdd };

  struct Limits {
    size_t tokens = 0;
    size_t columns = 0;
    bool exact = false;
  };

  Multiplier(const Kernels& kernels, ThreadPool& pool, const Rotation& rotation, Limits limits);
  static size_t scratch_bytes(const Rotation& rotation, Limits limits, size_t threads);

  // out[token][first_output + row], from x[token][column].
  void multiply(const Matrix& matrix, const float* x, size_t tokens, Strided<float> out, Write write);

 private:
  struct Job;

  void prepare(Job& job);
  void look_up_panels(const Job& job, size_t first, size_t end) const;
  void unpack_panels(const Job& job, size_t first, size_t end, float* scratch) const;
  void decode_panels(const Job& job, size_t first, size_t end, float* scratch) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  const Rotation& rotation_;
  Limits limits_;
  Pages rotated_;
  Pages tables_;
  Pages worker_scratch_;
};

// out = H(signs * x), over as many values as there are signs.
void rotate(const Kernels& kernels, const Rotation& rotation, std::span<const float> signs, const float* x, float* out);

}  // namespace shohin::cpu
