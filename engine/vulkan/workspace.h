#pragma once

#include <bit>
#include <functional>

#include "vulkan/kv_pages.h"

namespace shohin::vulkan {

// Command buffers are recorded for batch sizes that are powers of two.
constexpr size_t bucket_of(size_t rows) { return rows == 0 ? 0 : std::bit_ceil(rows); }
// From this bucket on, kernels are chosen for their throughput and not for how few they are.
constexpr size_t kLargeBatch = 64;

// Rows times splits stays within this, unless the rows alone are more.
constexpr size_t kMaxAttentionParts = 512;
constexpr size_t kMaxAttentionSplits = 128;

// A product's input in the forms of shaders/operand.glsl.
struct OperandBuffers {
  Region values;
  Region packed;
  Region steps;
  Region squares;
};

// All that differs between two runs of one command buffer. The host fills one copy, and a kernel fetches the parts in
// use into another.
struct BatchBuffers {
  static constexpr size_t kParts = 7;
  struct Header {
    std::array<uint32_t, 3> attention_grid;  // Groups of heads, splits and runs of rows.
    uint32_t num_tokens;
    uint32_t num_logits_rows;
    std::array<uint32_t, kMaxLogitsRows> logits_indices;
  };

  Region extents;  // Of the parts that follow, for shaders/copy_parts.comp. It starts the whole.
  Region residual;
  Region header;
  Region segments;
  Region places;
  Region runs;
  Region rope;
  Region pages;
};

// As shaders/top_k.comp writes it.
struct TopKRecord {
  static constexpr size_t kWanted = 64;
  static constexpr size_t kCapacity = 1022;

  uint32_t count;  // More than there is room for, if the list is cut short.
  float floor;
  RunSummary row;
  std::array<Candidate, kCapacity> candidates;
};

struct HeadBuffers {
  Region logits;
  Region summaries;
};

// Laying out buffers with a `take` that only counts gives their size.
using TakeMemory = std::function<Region(size_t bytes)>;

// The activations of one batch.
struct Workspace {
  BatchBuffers batch;
  HeadBuffers head;
  OperandBuffers normed;          // A block's input,
  OperandBuffers normed_rotated;  // and the same for its rotated matrices.
  Region projected;
  Region unrotated;  // What `mixed` is made from, where it has to be rotated.
  OperandBuffers mixed;
  Region mixer_scratch;  // Attention's splits, or DeltaNet's inputs.
};

// What both sides see, in the host's memory.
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

// The queries that a workgroup of attention takes: heads of one KV head, for a run of one sequence's rows.
struct QueryTile {
  size_t num_heads = 1;
  size_t rows = 1;
};

void write_batch(const Config& config, const Batch& batch, std::span<const float> residual, QueryTile tile,
                 KvPages& pages, const BatchBuffers& host);

}  // namespace shohin::vulkan
