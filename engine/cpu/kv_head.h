#pragma once

#include "cpu/kernels.h"
#include "model/backend.h"

namespace shohin::cpu {

// Writes and multiplies one KV head's part of a page, in whichever types the keys and values have.
class KvHead {
 public:
  static constexpr size_t kMaxQueries = 6;

  KvHead(const Kernels& kernels, const AttentionConfig& shape, const CacheConfig& cache_config)
      : kernels_(kernels),
        size_(shape.head_dim),
        cache_config_(cache_config),
        key_bytes_(cache_config.key_bytes(shape)) {}

  void write(uint8_t* kv_page, size_t position, const float* key, const float* value) const;
  // Into scores[query][kPageTokens], which start at zero. Those of later positions have no meaning.
  void score(const uint8_t* kv_page, size_t positions, Strided<const float> queries, size_t count, float* scores) const;
  // out[query] += weights[query][kPageTokens] . values. Meanwhile it prefetches the keys of `next_kv_page`.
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
