#pragma once

#include <cmath>

#include "cpu/kernels.h"
#include "model/backend.h"
#include "platform/thread_pool.h"

// A mixer is a sublayer that mixes information between tokens: attention or DeltaNet. These functions do its work
// between the input matmul and the output matmul.
namespace shohin::cpu {

struct MixerJob {
  const Kernels& kernels;
  ThreadPool& pool;
  const Config& config;
  const CacheConfig& cache_config;
  const Sublayer& sublayer;
  const Batch& batch;
  uint8_t* cache;
  float* projected;  // The input, [num_tokens][sublayer.projected_width()]. The mixer may overwrite it.
  float* mixed;      // The output, [num_tokens][sublayer.output.columns].
};

void mix_deltanet(const MixerJob& job);

size_t attention_scratch_floats(const AttentionConfig& shape, size_t max_batch_tokens);
void mix_attention(const MixerJob& job, float* scratch);

// Computes out = weight * x / sqrt(mean(x^2) + epsilon).
inline void rms_norm(const Kernels& kernels, const float* x, std::span<const float> weight, float epsilon, float* out) {
  const float mean_square = kernels.sum_of_squares(x, weight.size()) / static_cast<float>(weight.size());
  kernels.scale_by(x, 1 / std::sqrt(mean_square + epsilon), weight.data(), weight.size(), out);
}

}  // namespace shohin::cpu
