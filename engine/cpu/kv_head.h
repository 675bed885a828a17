#pragma once

#include "cpu/kernels.h"
#include "model/backend.h"

namespace shohin::cpu {

// Writes to and multiplies by one KV head's part of a KV page: kPageTokens keys and then kPageTokens values, each of
// head_dim elements. FP16 and FP32 pages are multiplied in place. Quantized pages are dequantized a few rows at a time
// into a buffer that stays in the L1 cache, and all query heads of the group share that work.
class KvHead {
 public:
  static constexpr size_t kMaxQueries = 6;

  KvHead(const Kernels& kernels, const AttentionConfig& shape, const CacheConfig& cache_config)
      : kernels_(kernels),
        size_(shape.head_dim),
        cache_config_(cache_config),
        key_bytes_(cache_config.key_bytes(shape)) {}

  void write(uint8_t* kv_page, size_t position, const float* key, const float* value) const;
  // Computes scores[query][position] = dot(queries[query], key[position]) for `count` queries. `scores` is
  // [count][kPageTokens] and must start as zero. Scores from `positions` onward are undefined.
  void score(const uint8_t* kv_page, size_t positions, Strided<const float> queries, size_t count, float* scores) const;
  // Computes out[query] += weights[query][positions] . values, and meanwhile prefetches the keys of `next_kv_page`. The
  // rows of `weights` are kPageTokens apart.
  void add_values(const uint8_t* kv_page, const uint8_t* next_kv_page, size_t positions, const float* weights,
                  size_t count, Strided<float> out) const;

 private:
  void write_row(KvType type, const float* from, uint8_t* row) const;
  void dequantize(KvType type, const uint8_t* rows, size_t first, size_t count, const uint8_t* upcoming,
                  float* to) const;
  auto accumulator(KvType type) const {
    return type == KvType::kF32 ? kernels_.accumulate_f32 : kernels_.accumulate_f16;
  }

  const Kernels& kernels_;
  size_t size_;
  const CacheConfig& cache_config_;
  size_t key_bytes_;
};

}  // namespace shohin::cpu
