#pragma once

#include <map>

#include "vulkan/matrix.h"
#include "vulkan/pipelines.h"
#include "vulkan/workspace.h"

namespace shohin::vulkan {

// A block's weights and memory on the device. The vectors are those of Block.
struct ResidentBlock {
  const Block* block = nullptr;
  std::vector<Matrix> matrices;  // As Block::stacks lists them.
  Region norm;
  Region convolution;
  Region decay_rate;
  Region decay_bias;
  Region head_norm;
  Region query_norm;
  Region key_norm;
  Region cells;            // Of a DeltaNet mixer.
  size_t page_offset = 0;  // Of an attention mixer's cell in each KV page.
};

struct Residents {
  std::map<size_t, ResidentBlock> blocks;
  std::map<size_t, Region> signs;  // By width.
  Workspace workspace;
};

// Records the dispatches of a range of blocks for one bucket of batch sizes. Each kernel writes the operand of the
// next, across blocks too, which leaves five dependent dispatches in a DeltaNet layer and seven in an attention layer.
// A rotated operand takes one more.
class Recorder {
 public:
  struct Shape {
    BlockRange range;
    size_t rows = 0;
    size_t head_rows = 0;
  };

  Recorder(const Model& model, const Capacity& capacity, bool integer_dot, const Residents& residents,
           Pipelines& pipelines, Shape shape);

  // Blocks must be recorded, and run, in order.
  void record(VkCommandBuffer commands, size_t index);

 private:
  enum class Source : uint8_t { kNormed, kPlain, kSwiglu };

  // Where a kernel writes a product's input, and in which forms.
  struct Destination {
    OperandBuffers buffers;
    size_t forms = 0;
  };

  size_t forms_for(const Matrix& matrix) const;
  size_t input_forms(const ResidentBlock& resident, bool rotated) const;
  bool gets_input_from_previous(size_t index) const;
  Destination mixer_destination(const ResidentBlock& resident) const;

  void prepare_inputs(size_t index);
  void prepare(const ResidentBlock& resident, Source source, bool rotated, const Destination& destination);
  void multiply(const ResidentBlock& resident, const Matrix& matrix, const Destination& next, const Region& next_norm);
  void deltanet(const ResidentBlock& resident);
  void attention(const ResidentBlock& resident);
  void summarize_logits();

  bool is_head(const ResidentBlock& resident) const { return resident.block->kind == BlockKind::kHead; }
  size_t rows_of(const ResidentBlock& resident) const { return is_head(resident) ? shape_.head_rows : shape_.rows; }
  VkDeviceAddress row_count_of(const ResidentBlock& resident) const;

  const Model& model_;
  const Config& config_;
  const Capacity& capacity_;
  bool integer_dot_;
  const Residents& residents_;
  const Workspace& workspace_;
  Pipelines& pipelines_;
  Shape shape_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
};

}  // namespace shohin::vulkan
