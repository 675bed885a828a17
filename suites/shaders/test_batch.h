#pragma once

#include "suites/shaders/rig.h"
#include "vulkan/workspace.h"

namespace shohin::shader_test {

// A sequence's share of a batch.
struct TestSequence {
  size_t first_position;
  size_t num_tokens;
};

// A batch for attention or DeltaNet. Sequences get their slots and KV pages in reverse order, and slot 0 and page 0
// stay unused, so that a shader cannot confuse an index with the table that it leads into.
struct TestBatch {
  explicit TestBatch(const std::vector<TestSequence>& sequences);
  TestBatch(const TestBatch&) = delete;
  TestBatch& operator=(const TestBatch&) = delete;

  size_t bucket() const { return vulkan::bucket_of(batch.num_tokens); }
  // Describes the batch to the shaders with the engine's own write_batch().
  vulkan::BatchBuffers upload(Rig& rig, const Config& config, vulkan::QueryTile tile, vulkan::KvPages& kv_pages);

  Batch batch;
  CacheConfig cache_config;
  std::vector<std::vector<uint32_t>> page_tables;
  size_t attention_splits = 0;  // Set by upload().
};

}  // namespace shohin::shader_test
