#pragma once

#include <bit>
#include <functional>

#include "vulkan/kv_pages.h"

namespace shohin::vulkan {

// Command buffers are recorded only for batch sizes that are powers of two, which are called buckets. A "row" of
// activations is one token.
constexpr size_t bucket_of(size_t rows) { return rows == 0 ? 0 : std::bit_ceil(rows); }
// From this bucket on, kernels are chosen for throughput. Below it, what counts is having few dispatches.
constexpr size_t kLargeBatch = 64;

// Attention splits each token's KV pages among workgroups. Tokens times splits stays within this limit, unless the
// tokens alone exceed it.
constexpr size_t kMaxAttentionParts = 512;
constexpr size_t kMaxAttentionSplits = 128;

// A matmul's input activations, in the forms that shaders/operand.glsl describes.
struct OperandBuffers {
  Region values;
  Region packed;
  Region steps;
  Region squares;
};

// Everything that differs between two runs of one command buffer. The host fills a copy in its own memory, and
// shaders/copy_parts.comp fetches the parts in use into a copy on the device.
struct BatchBuffers {
  static constexpr size_t kParts = 7;
  struct Header {
    std::array<uint32_t, 3> attention_grid;  // The numbers of head groups, of splits and of runs of tokens.
    uint32_t num_tokens;
    uint32_t num_logits_rows;
    std::array<uint32_t, kMaxLogitsRows> logits_indices;
  };

  Region extents;  // The range in use of each part below. It comes first in the buffer.
  Region residual;
  Region header;
  Region segments;
  Region places;
  Region runs;
  Region rope;
  Region pages;
};

// The best candidates of one row of logits, as shaders/top_k.comp writes them.
struct TopKRecord {
  static constexpr size_t kWanted = 64;
  static constexpr size_t kCapacity = 1022;

  uint32_t count;  // Above kCapacity if the list is incomplete.
  float floor;
  RunSummary row;
  std::array<Candidate, kCapacity> candidates;
};

struct HeadBuffers {
  Region logits;
  Region summaries;
};

// Allocates a region. Laying out buffers with one that only counts bytes gives their total size.
using TakeMemory = std::function<Region(size_t bytes)>;

// The activations of one batch.
struct Workspace {
  BatchBuffers batch;
  HeadBuffers head;
  OperandBuffers normed;          // A sublayer's input.
  OperandBuffers normed_rotated;  // The same input after the Hadamard rotation.
  Region projected;
  Region unrotated;  // The output matmul's input before its Hadamard rotation, if it has one.
  OperandBuffers mixed;
  Region mixer_scratch;  // Attention's partial results, or the input of the DeltaNet scan.
};

// The buffers in host memory that the device reads and writes too.
struct StagingBuffers {
  BatchBuffers batch;
  HeadBuffers head;
  Region top_k_records;
};

// Takes one region for all the parts, so that an offset means the same in the host's copy and in the device's.
BatchBuffers lay_out_batch(const Config& config, const CacheConfig& cache_config, const TakeMemory& take);
Workspace lay_out_workspace(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                            const TakeMemory& take);
StagingBuffers lay_out_staging(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                               const TakeMemory& take);

// The queries that one attention workgroup takes: heads that share a KV head, for consecutive tokens of one sequence.
struct QueryTile {
  size_t num_heads = 1;
  size_t rows = 1;
};

void write_batch(const Config& config, const Batch& batch, std::span<const float> residual, QueryTile tile,
                 KvPages& pages, const BatchBuffers& host);

}  // namespace shohin::vulkan
