#pragma once

#include <cmath>

#include "cpu/kernels.h"
#include "model/backend.h"
#include "platform/thread_pool.h"

// What a mixer does between its input and output products.
namespace shohin::cpu {

struct MixerJob {
  const Kernels& kernels;
  ThreadPool& pool;
  const Config& config;
  const CacheConfig& cache_config;
  const Sublayer& sublayer;
  const Batch& batch;
  uint8_t* cache;
  float* projected;  // [row][block.projected_width()], and free to be overwritten.
  float* mixed;      // [row][block.output.columns], the result.
};

void mix_deltanet(const MixerJob& job);

size_t attention_scratch_floats(const AttentionConfig& shape, size_t max_batch_tokens);
void mix_attention(const MixerJob& job, float* scratch);

inline void rms_norm(const Kernels& kernels, const float* x, std::span<const float> weight, float epsilon, float* out) {
  const float mean_square = kernels.sum_of_squares(x, weight.size()) / static_cast<float>(weight.size());
  kernels.scale_by(x, 1 / std::sqrt(mean_square + epsilon), weight.data(), weight.size(), out);
}

}  // namespace shohin::cpu
