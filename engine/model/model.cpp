#include "model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/decode_row.h"
#include "platform/strings.h"

namespace shohin {
namespace {

// Takes tensors from the file by name and shape, and remembers which were taken.
class BlockReader {
 public:
  BlockReader(const gguf::File& file, const Config& config, const Rotation& rotation)
      : file_(file), config_(config), rotation_(rotation) {}

  const std::set<const gguf::Tensor*>& taken() const { return taken_; }

  const gguf::Tensor& tensor(const std::string& name, const std::vector<size_t>& shape) {
    const gguf::Tensor& tensor = file_.tensor(name);
    std::vector<size_t> found = tensor.shape;
    while (found.size() > shape.size() && found.back() == 1) found.pop_back();
    if (found.size() < shape.size()) found.resize(shape.size(), 1);
    if (found != shape) {
      fail("{} has the shape [{}], and the header's keys call for [{}]", name, fmt::join(found, ", "),
           fmt::join(shape, ", "));
    }
    if (!gguf::is_runnable(tensor.type)) fail("{} has the unsupported type {}", name, gguf::info(tensor.type).name);
    taken_.insert(&tensor);
    return tensor;
  }

  Block deltanet(size_t layer) {
    const DeltaNetConfig& shape = config_.deltanet;
    Block block = start(BlockKind::kDeltaNet, layer, "attn_norm");
    add_input(block, "attn_qkv", shape.channels());
    add_input(block, "attn_gate", shape.width());
    add_input(block, "ssm_alpha", shape.value_heads);
    add_input(block, "ssm_beta", shape.value_heads);
    set_output(block, "ssm_out", shape.width());
    block.groups_heads = block.output.rotated && rotation_.groups_value_heads;
    const std::vector<float> taps = floats("ssm_conv1d.weight", {kConvolutionTaps, shape.channels()});
    block.convolution.resize(taps.size());
    for (size_t i = 0; i < taps.size(); ++i) {
      block.convolution[i % kConvolutionTaps * shape.channels() + i / kConvolutionTaps] = taps[i];
    }
    block.decay_rate = floats("ssm_a", {shape.value_heads});
    block.decay_bias = floats("ssm_dt.bias", {shape.value_heads});
    block.head_norm = floats("ssm_norm.weight", {shape.head_size});
    return block;
  }

  Block attention(size_t layer) {
    const AttentionConfig& shape = config_.attention;
    Block block = start(BlockKind::kAttention, layer, "attn_norm");
    add_input(block, "attn_q", shape.query_rows());
    add_input(block, "attn_k", shape.kv_width());
    add_input(block, "attn_v", shape.kv_width());
    set_output(block, "attn_output", shape.width());
    if (shape.normalizes_heads) {
      block.query_norm = floats("attn_q_norm.weight", {shape.head_size});
      block.key_norm = floats("attn_k_norm.weight", {shape.head_size});
    }
    return block;
  }

  Block feed_forward(size_t layer) {
    const char* norm = config_.architecture == "qwen35" ? "post_attention_norm" : "ffn_norm";
    Block block = start(BlockKind::kFeedForward, layer, norm);
    add_input(block, "ffn_gate", config_.feed_forward);
    add_input(block, "ffn_up", config_.feed_forward);
    set_output(block, "ffn_down", config_.feed_forward);
    return block;
  }

  Block head() {
    Block block = start(BlockKind::kHead, config_.layers, "output_norm");
    add_input(block, file_.find_tensor("output.weight") != nullptr ? "output" : "token_embd", config_.vocabulary);
    return block;
  }

 private:
  Block start(BlockKind kind, size_t layer, const std::string& norm) {
    prefix_ = kind == BlockKind::kHead ? "" : fmt::format("blk.{}.", layer);
    Block block;
    block.kind = kind;
    block.layer = layer;
    block.name = prefix_ + std::string(name_of(kind));
    block.norm = floats(norm + ".weight", {config_.embedding});
    return block;
  }

  std::vector<float> floats(const std::string& name, const std::vector<size_t>& shape) {
    const gguf::Tensor& source = tensor(prefix_ + name, shape);
    std::vector<float> values(source.weights());
    decode_row(source.type, source.data.data(), values);
    file_.release(source.data);
    if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
      fail("corrupt: {} holds a value that is not finite", source.name);
    }
    return values;
  }

  Stack matrix(const std::string& stem, size_t columns, size_t rows) {
    const gguf::Tensor& source = tensor(prefix_ + stem + ".weight", {columns, rows});
    return {{&source}, source.type, rotation_.matrices.contains(source.name), columns, rows, 0};
  }

  void add_input(Block& block, const std::string& stem, size_t rows) {
    Stack next = matrix(stem, config_.embedding, rows);
    if (!block.inputs.empty()) {
      Stack& last = block.inputs.back();
      if (last.type == next.type && last.rotated == next.rotated) {
        last.tensors.push_back(next.tensors.front());
        last.rows += rows;
        return;
      }
      next.first_output = block.projected_width();
    }
    block.inputs.push_back(next);
  }

  void set_output(Block& block, const std::string& stem, size_t columns) {
    block.output = matrix(stem, columns, config_.embedding);
  }

  const gguf::File& file_;
  const Config& config_;
  const Rotation& rotation_;
  std::string prefix_;
  std::set<const gguf::Tensor*> taken_;
};

bool belongs_to_mtp_block(std::string_view name, const Config& config) {
  const std::vector<std::string_view> parts = split(name, ".");
  const size_t layer = parts.size() > 2 && parts[0] == "blk" ? parse_unsigned(parts[1]).value_or(0) : 0;
  return layer >= config.layers && layer < config.layers + config.mtp_layers;
}

// The tensor that holds a stack's row, and the row's index in it.
std::pair<const gguf::Tensor*, size_t> locate_row(const Stack& stack, size_t index) {
  size_t part = 0;
  for (; index >= stack.tensors.at(part)->rows(); ++part) index -= stack.tensors[part]->rows();
  return {stack.tensors[part], index};
}

}  // namespace

std::string_view name_of(BlockKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"deltanet", "attention", "ffn", "head"};
  return kNames.at(static_cast<size_t>(kind));
}

const uint8_t* Stack::row(size_t index) const {
  const auto [tensor, local] = locate_row(*this, index);
  return tensor->row(local);
}

const gguf::Tensor& Stack::tensor_of_row(size_t index) const { return *locate_row(*this, index).first; }

std::vector<const Stack*> Block::stacks() const {
  std::vector<const Stack*> all;
  all.reserve(inputs.size() + 1);
  for (const Stack& stack : inputs) all.push_back(&stack);
  if (kind != BlockKind::kHead) all.push_back(&output);
  return all;
}

size_t Block::vector_bytes() const {
  return sizeof(float) * (norm.size() + convolution.size() + decay_rate.size() + decay_bias.size() + head_norm.size() +
                          query_norm.size() + key_norm.size());
}

Model::Model(std::shared_ptr<const gguf::File> file) : file_(std::move(file)) {
  file_->naming_errors([this] { read(); });
}

void Model::read() {
  config_ = read_config(*file_);
  rotation_ = read_rotation(*file_);
  BlockReader reader(*file_, config_, rotation_);
  embedding_ = &reader.tensor("token_embd.weight", {config_.embedding, config_.vocabulary});
  for (size_t layer = 0; layer < config_.layers; ++layer) {
    blocks_.push_back(config_.recurrent[layer] ? reader.deltanet(layer) : reader.attention(layer));
    blocks_.push_back(reader.feed_forward(layer));
  }
  blocks_.push_back(reader.head());

  std::map<gguf::Type, size_t> weights_by_type;
  for (const gguf::Tensor& tensor : file_->tensors()) {
    if (belongs_to_mtp_block(tensor.name, config_)) continue;
    // A bias or a frequency table left out would change the answers without a sign.
    if (!reader.taken().contains(&tensor)) {
      fail("tensor {} is not part of {} as supported here", tensor.name, config_.architecture);
    }
    parameters_ += tensor.weights();
    tensor_bytes_ += tensor.data.size();
    weights_by_type[tensor.type] += tensor.weights();
    if (weights_by_type[tensor.type] > weights_by_type[main_type_]) main_type_ = tensor.type;
  }
}

void Model::release(const Stack& stack) const {
  for (const gguf::Tensor* tensor : stack.tensors) file_->release(tensor->data);
}

}  // namespace shohin
