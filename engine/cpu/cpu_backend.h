#pragma once

#include <memory>

#include "cpu/kernels.h"
#include "model/backend.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

MemoryUse plan_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                      size_t threads);

// Loads the weights of these sublayers. The model and the pool must outlive the backend.
std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> sublayers,
                                      const CacheConfig& cache_config, const Kernels& kernels, ThreadPool& pool);

// Looks up a token's embedding, which starts the residual stream. The embedding table stays in the file under every
// placement, and each row is dequantized when it is needed.
void embed(const Model& model, const Kernels& kernels, Token token, std::span<float> row);

// Computes the maximum and the softmax denominator of each run of kLogitRun logits.
std::vector<RunSummary> summarize(const Kernels& kernels, std::span<const float> logits);

}  // namespace shohin::cpu
