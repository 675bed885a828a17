#pragma once

#include <memory>

#include "cpu/kernels.h"
#include "model/backend.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

MemoryUse plan_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                      size_t threads);

// Loads these blocks. The model and the pool outlive the backend.
std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> sublayers,
                                      const CacheConfig& cache_config, const Kernels& kernels, ThreadPool& pool);

// The residual stream's start. Embedding rows stay in the file whatever the placement, and are decoded on demand.
void embed(const Model& model, const Kernels& kernels, Token token, std::span<float> row);

std::vector<RunSummary> summarize(const Kernels& kernels, std::span<const float> logits);

}  // namespace shohin::cpu
