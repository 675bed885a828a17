#pragma once

#include <bit>
#include <functional>

#include "vulkan/kv_pages.h"

namespace shohin::vulkan {

// Command buffers are recorded for batch sizes that are powers of two.
constexpr size_t bucket_of(size_t rows) { return rows == 0 ? 0 : std::bit_ceil(rows); }

// Rows times splits stays within this, unless the rows alone are more.
constexpr size_t kMaxAttentionParts = 128;
constexpr size_t kMaxAttentionSplits = 64;

// A product's input in the forms of shaders/operand.glsl.
struct OperandBuffers {
  Region values;
  Region codes;
  Region steps;
  Region squares;
};

// All that differs between two runs of one command buffer. The host fills one copy, and the device reads another.
struct BatchBuffers {
  struct Header {
    std::array<uint32_t, 3> attention_grid;  // Groups of heads, splits and rows.
    uint32_t head_row_count;
    std::array<uint32_t, kMaxHeadRows> head_rows;
  };

  Region header;
  Region segments;
  Region places;
  Region rope;
  Region pages;
  Region residual;
  Region logits;
  Region summaries;
};

using TakeMemory = std::function<Region(size_t bytes)>;

// The activations of one batch. Laying them out with a `take` that only counts gives their size.
struct Workspace {
  BatchBuffers batch;
  OperandBuffers normed;          // A block's input,
  OperandBuffers normed_rotated;  // and the same for its rotated matrices.
  Region projected;
  Region unrotated;  // What `mixed` is made from, where it has to be rotated.
  OperandBuffers mixed;
  Region attention_partials;
};

BatchBuffers lay_out_batch(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                           const TakeMemory& take);
Workspace lay_out_workspace(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                            const TakeMemory& take);

// Query heads of one KV head that one workgroup takes.
size_t heads_together(const AttentionConfig& shape);

void write_batch(const Config& config, const Batch& batch, std::span<const float> residual, KvPages& pages,
                 const BatchBuffers& host);

}  // namespace shohin::vulkan
