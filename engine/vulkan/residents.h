#pragma once

#include <map>

#include "vulkan/abilities.h"
#include "vulkan/matrix.h"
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

// All that dispatches are made from.
struct Residents {
  const Model& model;
  Capacity capacity;
  Abilities abilities;
  std::map<size_t, ResidentBlock> blocks;
  std::map<size_t, Region> signs;  // By width.
  Workspace workspace;
  Mailbox mailbox;
};

// Where a kernel writes a product's input, and in which forms.
struct Destination {
  OperandBuffers buffers;
  size_t forms = 0;
};

}  // namespace shohin::vulkan
