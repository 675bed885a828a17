#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gguf/file.h"
#include "model/config.h"
#include "model/hadamard.h"

namespace shohin {

enum class SublayerKind : uint8_t { kDeltaNet, kAttention, kFeedForward, kHead };

std::string_view name_of(SublayerKind kind);

// Matrices of the same type that take the same input, such as Q, K and V. Their rows are stacked and multiplied as one.
struct FusedLinear {
  std::vector<const gguf::Tensor*> tensors;
  gguf::Type type = gguf::Type::kF32;
  bool rotated = false;
  size_t columns = 0;
  size_t rows = 0;
  size_t first_output = 0;  // The offset of its outputs among those of all the sublayer's input matrices.

  const uint8_t* row(size_t index) const;
  const gguf::Tensor& tensor_of_row(size_t index) const;
};

// Half of a layer (a mixer or a feed-forward network), or the LM head. It is the unit of placement on a device. A
// sublayer normalizes the residual stream, multiplies it by `inputs`, applies its own operation, multiplies by
// `output`, and adds the result to the stream. The LM head stops after `inputs`.
struct Sublayer {
  SublayerKind kind = SublayerKind::kHead;
  size_t layer = 0;
  std::string name;  // For example "blk.5.ffn".
  std::vector<float> norm;
  // Depending on the kind, their outputs together are [qkv | z | alpha | beta], [q | k | v], [gate | up] or the logits.
  std::vector<FusedLinear> inputs;
  FusedLinear output;

  // DeltaNet only.
  std::vector<float> convolution;  // [tap][channel]
  std::vector<float> decay_rate;
  std::vector<float> decay_bias;
  std::vector<float> head_norm;
  bool groups_heads = false;  // If set, `output` expects the value heads grouped by key head.

  // Attention only. They are empty if the architecture has no QK norm.
  std::vector<float> query_norm;
  std::vector<float> key_norm;

  // A mixer is a sublayer that mixes information between tokens.
  bool is_mixer() const { return kind == SublayerKind::kDeltaNet || kind == SublayerKind::kAttention; }
  size_t projected_width() const { return inputs.back().first_output + inputs.back().rows; }
  std::vector<const FusedLinear*> fused_linears() const;
  size_t vector_bytes() const;
};

// A validated description of a model file. The weight matrices stay in the file until a backend loads them.
class Model {
 public:
  explicit Model(std::shared_ptr<const gguf::File> file);

  const gguf::File& file() const { return *file_; }
  const Config& config() const { return config_; }
  const Hadamard& hadamard() const { return hadamard_; }
  const gguf::Tensor& embedding() const { return *embedding_; }
  // Each layer's mixer and feed-forward network, in order, and then the LM head.
  const std::vector<Sublayer>& sublayers() const { return sublayers_; }
  size_t head_index() const { return sublayers_.size() - 1; }

  // These two leave out the multi-token prediction layers.
  size_t parameters() const { return parameters_; }
  size_t tensor_bytes() const { return tensor_bytes_; }
  // The weight type that most of the parameters have.
  gguf::Type main_type() const { return main_type_; }

  void release(const FusedLinear& fused) const;

 private:
  void read();

  std::shared_ptr<const gguf::File> file_;
  Config config_;
  Hadamard hadamard_;
  const gguf::Tensor* embedding_ = nullptr;
  std::vector<Sublayer> sublayers_;
  size_t parameters_ = 0;
  size_t tensor_bytes_ = 0;
  gguf::Type main_type_ = gguf::Type::kF32;
};

}  // namespace shohin
