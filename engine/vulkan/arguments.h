#pragma once

#include "shaders/constants.h"
#include "vulkan/workspace.h"

// The push constants of the shaders. Each struct must match its shader's `Arguments` block field for field.
namespace shohin::vulkan {

struct OperandArgument {
  VkDeviceAddress values;
  VkDeviceAddress packed;
  VkDeviceAddress steps;
  VkDeviceAddress squares;

  explicit OperandArgument(const OperandBuffers& buffers)
      : values(buffers.values.address),
        packed(buffers.packed.address),
        steps(buffers.steps.address),
        squares(buffers.squares.address) {}
};

// The forms in which an operand can be stored, as bits. shaders/operand.glsl describes them.
constexpr size_t kValuesForm = glsl::FORM_VALUES;
constexpr size_t kCodesForm = glsl::FORM_CODES;
constexpr size_t kFp16Form = glsl::FORM_FP16;
constexpr size_t kFragments1BitForm = glsl::FORM_FRAGMENTS_1_BIT;
constexpr size_t kFragments2BitForm = glsl::FORM_FRAGMENTS_2_BIT;

struct CopyArguments {
  VkDeviceAddress from;
  VkDeviceAddress to;
  VkDeviceAddress parts;
};

struct PrepareArguments {
  OperandArgument operand;
  VkDeviceAddress source;
  VkDeviceAddress norm;
  VkDeviceAddress signs;
  VkDeviceAddress row_count;
  VkDeviceAddress source_rows;
  uint32_t width;
};

struct MatmulArguments {
  OperandArgument operand;
  OperandArgument next;
  VkDeviceAddress weights;
  VkDeviceAddress scales;
  VkDeviceAddress outputs;
  VkDeviceAddress next_norm;
  VkDeviceAddress row_count;
  uint32_t rows;
  uint32_t first_output;
  uint32_t output_stride;
  float epsilon;
};

struct DeltaNetArguments {
  OperandArgument next;
  VkDeviceAddress projected;
  VkDeviceAddress scanned;
  VkDeviceAddress state_slots;
  VkDeviceAddress batch;
  VkDeviceAddress places;
  VkDeviceAddress segments;
  VkDeviceAddress taps;
  VkDeviceAddress decay_rate;
  VkDeviceAddress decay_bias;
  VkDeviceAddress head_norm;
  float epsilon;
};

struct AttentionArguments {
  OperandArgument next;
  VkDeviceAddress projected;
  VkDeviceAddress partials;
  VkDeviceAddress batch;
  VkDeviceAddress places;
  VkDeviceAddress runs;
  VkDeviceAddress pages;
  VkDeviceAddress rope;
  VkDeviceAddress query_norm;
  VkDeviceAddress key_norm;
  uint32_t first_word;
  float epsilon;
  uint32_t slice;
  uint32_t slices;
};

struct SummaryArguments {
  VkDeviceAddress logits;
  VkDeviceAddress summaries;
  uint32_t vocab_size;
};

struct TopKArguments {
  VkDeviceAddress logits;
  VkDeviceAddress summaries;
  VkDeviceAddress top_k_records;
  uint32_t vocab_size;
};

}  // namespace shohin::vulkan
