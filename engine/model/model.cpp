#include "model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/dequantize_row.h"
#include "platform/strings.h"

namespace shohin {
namespace {

// Builds sublayers from the file's tensors, checks their shapes, and records which tensors were used.
class SublayerReader {
 public:
  SublayerReader(const gguf::File& file, const Config& config, const Hadamard& hadamard)
      : file_(file), config_(config), hadamard_(hadamard) {}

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

  Sublayer deltanet(size_t layer) {
    const DeltaNetConfig& shape = config_.deltanet;
    Sublayer sublayer = start(SublayerKind::kDeltaNet, layer, "attn_norm");
    add_input(sublayer, "attn_qkv", shape.channels());
    add_input(sublayer, "attn_gate", shape.width());
    add_input(sublayer, "ssm_alpha", shape.num_value_heads);
    add_input(sublayer, "ssm_beta", shape.num_value_heads);
    set_output(sublayer, "ssm_out", shape.width());
    sublayer.groups_heads = sublayer.output.rotated && hadamard_.groups_value_heads;
    const std::vector<float> taps = floats("ssm_conv1d.weight", {kConvKernelSize, shape.channels()});
    sublayer.convolution.resize(taps.size());
    for (size_t i = 0; i < taps.size(); ++i) {
      sublayer.convolution[i % kConvKernelSize * shape.channels() + i / kConvKernelSize] = taps[i];
    }
    sublayer.decay_rate = floats("ssm_a", {shape.num_value_heads});
    sublayer.decay_bias = floats("ssm_dt.bias", {shape.num_value_heads});
    sublayer.head_norm = floats("ssm_norm.weight", {shape.head_dim});
    return sublayer;
  }

  Sublayer attention(size_t layer) {
    const AttentionConfig& shape = config_.attention;
    Sublayer sublayer = start(SublayerKind::kAttention, layer, "attn_norm");
    add_input(sublayer, "attn_q", shape.query_rows());
    add_input(sublayer, "attn_k", shape.kv_width());
    add_input(sublayer, "attn_v", shape.kv_width());
    set_output(sublayer, "attn_output", shape.width());
    if (shape.normalizes_heads) {
      sublayer.query_norm = floats("attn_q_norm.weight", {shape.head_dim});
      sublayer.key_norm = floats("attn_k_norm.weight", {shape.head_dim});
    }
    return sublayer;
  }

  Sublayer feed_forward(size_t layer) {
    const char* norm = config_.architecture == "qwen35" ? "post_attention_norm" : "ffn_norm";
    Sublayer sublayer = start(SublayerKind::kFeedForward, layer, norm);
    add_input(sublayer, "ffn_gate", config_.intermediate_size);
    add_input(sublayer, "ffn_up", config_.intermediate_size);
    set_output(sublayer, "ffn_down", config_.intermediate_size);
    return sublayer;
  }

  Sublayer head() {
    Sublayer sublayer = start(SublayerKind::kHead, config_.num_layers, "output_norm");
    add_input(sublayer, file_.find_tensor("output.weight") != nullptr ? "output" : "token_embd", config_.vocab_size);
    return sublayer;
  }

 private:
  Sublayer start(SublayerKind kind, size_t layer, const std::string& norm) {
    prefix_ = kind == SublayerKind::kHead ? "" : fmt::format("blk.{}.", layer);
    Sublayer sublayer;
    sublayer.kind = kind;
    sublayer.layer = layer;
    sublayer.name = prefix_ + std::string(name_of(kind));
    sublayer.norm = floats(norm + ".weight", {config_.hidden_size});
    return sublayer;
  }

  std::vector<float> floats(const std::string& name, const std::vector<size_t>& shape) {
    const gguf::Tensor& source = tensor(prefix_ + name, shape);
    std::vector<float> values(source.weights());
    dequantize_row(source.type, source.data.data(), values);
    file_.release(source.data);
    if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
      fail("corrupt: {} holds a value that is not finite", source.name);
    }
    return values;
  }

  FusedLinear matrix(const std::string& stem, size_t columns, size_t rows) {
    const gguf::Tensor& source = tensor(prefix_ + stem + ".weight", {columns, rows});
    return {{&source}, source.type, hadamard_.matrices.contains(source.name), columns, rows, 0};
  }

  void add_input(Sublayer& sublayer, const std::string& stem, size_t rows) {
    FusedLinear next = matrix(stem, config_.hidden_size, rows);
    if (!sublayer.inputs.empty()) {
      FusedLinear& last = sublayer.inputs.back();
      if (last.type == next.type && last.rotated == next.rotated) {
        last.tensors.push_back(next.tensors.front());
        last.rows += rows;
        return;
      }
      next.first_output = sublayer.projected_width();
    }
    sublayer.inputs.push_back(next);
  }

  void set_output(Sublayer& sublayer, const std::string& stem, size_t columns) {
    sublayer.output = matrix(stem, columns, config_.hidden_size);
  }

  const gguf::File& file_;
  const Config& config_;
  const Hadamard& hadamard_;
  std::string prefix_;
  std::set<const gguf::Tensor*> taken_;
};

bool belongs_to_mtp_block(std::string_view name, const Config& config) {
  const std::vector<std::string_view> parts = split(name, ".");
  const size_t layer = parts.size() > 2 && parts[0] == "blk" ? parse_unsigned(parts[1]).value_or(0) : 0;
  return layer >= config.num_layers && layer < config.num_layers + config.num_mtp_layers;
}

// Returns the tensor that holds a row of a fused matrix, and the row's index within that tensor.
std::pair<const gguf::Tensor*, size_t> locate_row(const FusedLinear& fused, size_t index) {
  size_t part = 0;
  for (; index >= fused.tensors.at(part)->rows(); ++part) index -= fused.tensors[part]->rows();
  return {fused.tensors[part], index};
}

}  // namespace

std::string_view name_of(SublayerKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"deltanet", "attention", "ffn", "head"};
  return kNames.at(static_cast<size_t>(kind));
}

const uint8_t* FusedLinear::row(size_t index) const {
  const auto [tensor, local] = locate_row(*this, index);
  return tensor->row(local);
}

const gguf::Tensor& FusedLinear::tensor_of_row(size_t index) const { return *locate_row(*this, index).first; }

std::vector<const FusedLinear*> Sublayer::fused_linears() const {
  std::vector<const FusedLinear*> all;
  all.reserve(inputs.size() + 1);
  for (const FusedLinear& fused : inputs) all.push_back(&fused);
  if (kind != SublayerKind::kHead) all.push_back(&output);
  return all;
}

size_t Sublayer::vector_bytes() const {
  return sizeof(float) * (norm.size() + convolution.size() + decay_rate.size() + decay_bias.size() + head_norm.size() +
                          query_norm.size() + key_norm.size());
}

Model::Model(std::shared_ptr<const gguf::File> file) : file_(std::move(file)) {
  file_->naming_errors([this] { read(); });
}

void Model::read() {
  config_ = read_config(*file_);
  hadamard_ = read_hadamard(*file_);
  SublayerReader reader(*file_, config_, hadamard_);
  embedding_ = &reader.tensor("token_embd.weight", {config_.hidden_size, config_.vocab_size});
  for (size_t layer = 0; layer < config_.num_layers; ++layer) {
    sublayers_.push_back(config_.recurrent[layer] ? reader.deltanet(layer) : reader.attention(layer));
    sublayers_.push_back(reader.feed_forward(layer));
  }
  sublayers_.push_back(reader.head());

  std::map<gguf::Type, size_t> weights_by_type;
  for (const gguf::Tensor& tensor : file_->tensors()) {
    if (belongs_to_mtp_block(tensor.name, config_)) continue;
    // Ignoring a tensor, such as a bias or a table of RoPE frequencies, would silently change the output.
    if (!reader.taken().contains(&tensor)) {
      fail("tensor {} is not part of {} as supported here", tensor.name, config_.architecture);
    }
    parameters_ += tensor.weights();
    tensor_bytes_ += tensor.data.size();
    weights_by_type[tensor.type] += tensor.weights();
    if (weights_by_type[tensor.type] > weights_by_type[main_type_]) main_type_ = tensor.type;
  }
}

void Model::release(const FusedLinear& fused) const {
  for (const gguf::Tensor* tensor : fused.tensors) file_->release(tensor->data);
}

}  // namespace shohin
