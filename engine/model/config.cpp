#include "model/config.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace shohin {
namespace {

constexpr size_t kMaxLayers = 512;
constexpr size_t kMaxWidth = 65536;
constexpr size_t kMaxHeads = 256;
constexpr size_t kMaxVocabSize = size_t{1} << 20;
constexpr size_t kMaxContext = size_t{1} << 24;
// Activations are quantized in groups of this many, and most kernels step by it.
constexpr size_t kWidthStep = 32;

// Reads the metadata keys that start with the architecture's name, and checks the range of each.
class Keys {
 public:
  Keys(const gguf::File& file, const std::string& architecture) : file_(file), prefix_(architecture + ".") {}

  const gguf::Value* find(const std::string& name) const { return file_.find(prefix_ + name); }

  size_t count(const std::string& name, size_t limit, size_t step = 1) const {
    const int64_t value = file_.value(prefix_ + name).integer();
    if (value <= 0 || static_cast<size_t>(value) > limit) {
      fail("{}{} is {}; it must be from {} to {}", prefix_, name, value, step, limit);
    }
    if (static_cast<size_t>(value) % step != 0) fail("{}{} is {}, not a multiple of {}", prefix_, name, value, step);
    return static_cast<size_t>(value);
  }

  size_t count_or(const std::string& name, size_t absent, size_t limit, size_t step = 1) const {
    return find(name) != nullptr ? count(name, limit, step) : absent;
  }

  double real_above(const std::string& name, double floor) const {
    const double value = file_.value(prefix_ + name).real();
    // Outside the range of a float, an epsilon or a RoPE angle would become zero or infinite.
    const bool fits = value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max();
    if (!fits || value <= floor) {
      fail("{}{} is {}; it must be above {} and within the range of a float", prefix_, name, value, floor);
    }
    return value;
  }

  void require(const std::string& name, size_t expected) const {
    const gguf::Value* value = find(name);
    if (value != nullptr && value->integer() != static_cast<int64_t>(expected)) {
      fail("{}{} is {}; only {} is supported with this model's other keys", prefix_, name, value->integer(), expected);
    }
  }

 private:
  const gguf::File& file_;
  std::string prefix_;
};

std::string read_architecture(const gguf::File& file) {
  const std::string_view name = file.value("general.architecture").string();
  if (name == "clip") fail("this is a vision tower (mmproj), not a language model; use the model file beside it");
  if (name == "dspark" || name == "dflash" || file.find_tensor("dspark.fc.weight") != nullptr) {
    fail("this is a drafter for speculative decoding, not a language model; use the model file beside it");
  }
  if (name != "qwen35" && name != "qwen3" && name != "llama") {
    fail("the architecture {} is not supported; qwen35, qwen3 and llama are", name);
  }
  if (const int64_t parts = file.integer_or("split.count", 1); parts > 1) {
    fail("this is one of {} parts of a split model; join them with llama-gguf-split --merge", parts);
  }
  return std::string(name);
}

// YaRN leaves the fast-turning pairs alone, slows the slow ones by `factor`, and interpolates between the two.
void apply_yarn(const Keys& keys, double base, RopeConfig& rope) {
  const double factor = keys.real_above("rope.scaling.factor", 0);
  const auto trained = static_cast<double>(keys.count("rope.scaling.original_context_length", kMaxContext));
  const auto dimensions = static_cast<double>(rope.dimensions);
  const auto pair_with_turns = [&](double turns) {
    return dimensions * std::log(trained / (2 * std::numbers::pi * turns)) / (2 * std::log(base));
  };
  const double low = std::max(0.0, std::floor(pair_with_turns(32)));
  const double high = std::min(dimensions - 1, std::ceil(pair_with_turns(1)));
  for (size_t i = 0; i < rope.frequencies.size(); ++i) {
    const double ramp = std::clamp((static_cast<double>(i) - low) / std::max(0.001, high - low), 0.0, 1.0);
    rope.frequencies[i] *= 1 - ramp + ramp / factor;
  }
  rope.amplitude = 1 + 0.1 * std::log(factor);
}

RopeConfig read_rope(const Keys& keys, size_t head_dim) {
  RopeConfig rope;
  rope.dimensions = keys.count_or("rope.dimension_count", head_dim, head_dim, 2);
  const double base = keys.find("rope.freq_base") != nullptr ? keys.real_above("rope.freq_base", 1) : 1e4;
  for (size_t i = 0; i < rope.dimensions; i += 2) {
    rope.frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(rope.dimensions)));
  }
  const gguf::Value* scaling = keys.find("rope.scaling.type");
  if (scaling == nullptr || scaling->string() == "none") return rope;
  if (scaling->string() != "yarn") fail("the RoPE scaling {} is not supported; yarn is", scaling->string());
  apply_yarn(keys, base, rope);
  return rope;
}

AttentionConfig read_attention(const Keys& keys, const Config& config) {
  AttentionConfig attention;
  attention.num_heads = keys.count("attention.head_count", kMaxHeads);
  attention.num_kv_heads = keys.count_or("attention.head_count_kv", attention.num_heads, attention.num_heads);
  if (attention.num_heads % attention.num_kv_heads != 0) {
    fail("{} attention heads cannot be shared among {} KV heads", attention.num_heads, attention.num_kv_heads);
  }
  const size_t size = keys.count_or("attention.key_length", config.hidden_size / attention.num_heads, kMaxWidth);
  if (size == 0 || size > kMaxAttentionHeadDim || size % kWidthStep != 0) {
    fail("attention heads have {} values; supported are multiples of {} to {}", size, kWidthStep, kMaxAttentionHeadDim);
  }
  attention.head_dim = size;
  keys.require("attention.value_length", size);
  attention.gated = config.architecture == "qwen35";
  attention.normalizes_heads = config.architecture != "llama";
  attention.rope = read_rope(keys, size);
  attention.rope.adjacent_pairs = config.architecture == "llama";
  return attention;
}

DeltaNetConfig read_deltanet(const Keys& keys) {
  DeltaNetConfig deltanet;
  deltanet.head_dim = keys.count("ssm.state_size", kMaxDeltaNetHeadDim, kWidthStep);
  deltanet.num_key_heads = keys.count("ssm.group_count", kMaxHeads);
  deltanet.num_value_heads = keys.count("ssm.time_step_rank", kMaxHeads, deltanet.num_key_heads);
  keys.require("ssm.conv_kernel", kConvKernelSize);
  keys.require("ssm.inner_size", deltanet.width());
  return deltanet;
}

std::vector<bool> read_recurrent_layers(const Keys& keys, size_t num_layers) {
  std::vector<bool> recurrent(num_layers);
  if (const gguf::Value* listed = keys.find("attention.recurrent_layers")) {
    const std::vector<int64_t> flags = listed->integers();
    if (flags.size() < num_layers) fail("{} has {} entries for {} layers", listed->key(), flags.size(), num_layers);
    for (size_t i = 0; i < num_layers; ++i) recurrent[i] = flags[i] != 0;
  } else {
    const size_t interval = keys.count_or("full_attention_interval", 4, kMaxLayers);
    for (size_t i = 0; i < num_layers; ++i) recurrent[i] = (i + 1) % interval != 0;
  }
  return recurrent;
}

}  // namespace

void RopeConfig::fill(size_t position, std::span<float> cosines_and_sines) const {
  for (size_t i = 0; i < frequencies.size(); ++i) {
    const double angle = static_cast<double>(position) * frequencies[i];
    cosines_and_sines[2 * i] = static_cast<float>(amplitude * std::cos(angle));
    cosines_and_sines[2 * i + 1] = static_cast<float>(amplitude * std::sin(angle));
  }
}

Config read_config(const gguf::File& file) {
  Config config;
  config.architecture = read_architecture(file);
  const Keys keys(file, config.architecture);
  const size_t stored_layers = keys.count("block_count", kMaxLayers);
  if (const gguf::Value* mtp = keys.find("nextn_predict_layers"); mtp != nullptr && mtp->integer() != 0) {
    config.num_mtp_layers = keys.count("nextn_predict_layers", stored_layers - 1);
  }
  config.num_layers = stored_layers - config.num_mtp_layers;
  config.hidden_size = keys.count("embedding_length", kMaxWidth, kWidthStep);
  config.intermediate_size = keys.count("feed_forward_length", kMaxWidth, kWidthStep);
  config.context_length = keys.count("context_length", kMaxContext);
  config.rms_norm_eps = static_cast<float>(keys.real_above("attention.layer_norm_rms_epsilon", 0));
  config.vocab_size = file.value("tokenizer.ggml.tokens").count();
  if (config.vocab_size == 0 || config.vocab_size > kMaxVocabSize) {
    fail("the vocabulary has {} tokens; it must have from 1 to {}", config.vocab_size, kMaxVocabSize);
  }
  config.attention = read_attention(keys, config);
  config.recurrent.resize(config.num_layers);
  if (config.architecture == "qwen35") {
    config.deltanet = read_deltanet(keys);
    config.recurrent = read_recurrent_layers(keys, config.num_layers);
  }
  return config;
}

}  // namespace shohin
