#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gguf/file.h"
#include "model/config.h"
#include "model/rotation.h"

namespace shohin {

enum class BlockKind : uint8_t { kDeltaNet, kAttention, kFeedForward, kHead };

std::string_view name_of(BlockKind kind);

// Sibling matrices of one type that take the same input, and so are multiplied as one.
struct Stack {
  std::vector<const gguf::Tensor*> tensors;
  gguf::Type type = gguf::Type::kF32;
  bool rotated = false;
  size_t columns = 0;
  size_t rows = 0;
  size_t first_output = 0;  // Where its results start among those of the block's other stacks.

  const uint8_t* row(size_t index) const;
  const gguf::Tensor& tensor_of_row(size_t index) const;
};

// The unit of placement. A block normalizes the residual stream, multiplies it by `inputs`, does its own work, and adds
// the product with `output` to the stream. The head stops after `inputs`.
struct Block {
  BlockKind kind = BlockKind::kHead;
  size_t layer = 0;
  std::string name;  // As in "blk.5.ffn".
  std::vector<float> norm;
  // Together they give [qkv | z | alpha | beta], [q | k | v], [gate | up] or the logits.
  std::vector<Stack> inputs;
  Stack output;

  // DeltaNet only.
  std::vector<float> convolution;  // [tap][channel]
  std::vector<float> decay_rate;
  std::vector<float> decay_bias;
  std::vector<float> head_norm;
  bool groups_heads = false;  // `output` takes value heads in grouped order.

  // Attention only, and empty where heads are not normalized.
  std::vector<float> query_norm;
  std::vector<float> key_norm;

  bool is_mixer() const { return kind == BlockKind::kDeltaNet || kind == BlockKind::kAttention; }
  size_t projected_width() const { return inputs.back().first_output + inputs.back().rows; }
  std::vector<const Stack*> stacks() const;
  size_t vector_bytes() const;
};

// A checked description of a model file. The matrices stay in the file until a backend takes them.
class Model {
 public:
  explicit Model(std::shared_ptr<const gguf::File> file);

  const gguf::File& file() const { return *file_; }
  const Config& config() const { return config_; }
  const Rotation& rotation() const { return rotation_; }
  const gguf::Tensor& embedding() const { return *embedding_; }
  // A mixer and a feed-forward for each layer, then the head.
  const std::vector<Block>& blocks() const { return blocks_; }
  size_t head_index() const { return blocks_.size() - 1; }

  // Without MTP blocks.
  size_t parameters() const { return parameters_; }
  size_t tensor_bytes() const { return tensor_bytes_; }
  // The type that holds the most weights.
  gguf::Type main_type() const { return main_type_; }

  void release(const Stack& stack) const;

 private:
  void read();

  std::shared_ptr<const gguf::File> file_;
  Config config_;
  Rotation rotation_;
  const gguf::Tensor* embedding_ = nullptr;
  std::vector<Block> blocks_;
  size_t parameters_ = 0;
  size_t tensor_bytes_ = 0;
  gguf::Type main_type_ = gguf::Type::kF32;
};

}  // namespace shohin
