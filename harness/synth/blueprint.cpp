#include "harness/synth/blueprint.h"

#include <cmath>
#include <set>

#include "harness/synth/random.h"
#include "harness/synth/vocabulary.h"
#include "platform/fail.h"

namespace shohin::synth {
namespace {

using gguf::Type;

constexpr size_t kOutlierChannels = 3;
// Each matmul's weights are scaled for the RMS of its input. These values were measured on the generated models.
constexpr float kSwigluRms = 0.6F;
constexpr float kDeltaNetRms = 0.6F;
constexpr float kAttentionRms = 0.6F;
constexpr float kScoreSpread = 3;
constexpr float kLogitSpread = 3;

class Builder {
 public:
  explicit Builder(const Options& options)
      : options_(options),
        shape_(options.shape),
        type_(options.type.value_or(shape_.type)),
        num_layers_(options.num_layers != 0 ? options.num_layers : shape_.num_layers),
        hybrid_(shape_.architecture == "qwen35") {
    if (num_layers_ > shape_.num_layers)
      fail("the shape {} has {} layers, not {}", shape_.name, shape_.num_layers, num_layers_);
    if (options.mtp && !hybrid_) fail("the shape {} has no MTP layer; the qwen35 shapes do", shape_.name);
  }

  Blueprint build() {
    // Random sublayers amplify rounding errors, which trained ones do not. The embedding is made as large as the sum of
    // all sublayer outputs, so that they cannot make the logits chaotic.
    const float embedding_rms = 1.5F * root(num_layers_);
    if (!shape_.tied) add_linear("output", shape_.hidden_size, shape_.vocab_size, kLogitSpread / input_rms());
    input_norm("output_norm",
               shape_.tied ? kLogitSpread / (embedding_rms * input_rms() * root(shape_.hidden_size)) : 1);
    if (shape_.tied) {
      // With these signs a tied head does not simply predict the token that it was given.
      Random random(options_.seed, "tied head");
      for (float& weight : blueprint_.fillings.back().values) weight *= random.sign();
    }
    add("token_embd.weight", {shape_.hidden_size, shape_.vocab_size}, type_, {.rms = embedding_rms});
    for (size_t layer = 0; layer < num_layers_; ++layer) add_layer(layer, hybrid_ && (layer + 1) % 4 != 0);
    if (shape_.hadamard_block != 0) describe_hadamard();
    if (options_.mtp) add_mtp_block();
    describe();
    add_vocabulary(shape_, blueprint_.header);
    blueprint_.seed = options_.seed;
    return std::move(blueprint_);
  }

 private:
  static float root(size_t value) { return std::sqrt(static_cast<float>(value)); }

  // By how much the outliers raise the root mean square of this many channels.
  float outlier_growth(size_t width) const {
    return options_.outliers ? std::sqrt(1 + kOutlierChannels * kOutlierGain * kOutlierGain / static_cast<float>(width))
                             : 1;
  }
  float input_rms() const { return outlier_growth(shape_.hidden_size); }

  // The outlier channels are the same in every layer, as in trained models.
  std::vector<size_t> outliers(size_t width) const {
    std::vector<size_t> channels;
    Random random(options_.seed, "outliers", width);
    for (size_t i = 0; options_.outliers && i < kOutlierChannels; ++i) {
      channels.push_back(i * (width / kOutlierChannels) + random.below(width / kOutlierChannels));
    }
    return channels;
  }

  void add(const std::string& name, std::vector<size_t> shape, Type type, Filling filling) {
    if (shape.front() % gguf::info(type).block_weights != 0) {
      fail("the shape {} has rows of {} weights, which {} cannot hold", shape_.name, shape.front(),
           gguf::info(type).name);
    }
    blueprint_.header.tensors.push_back({prefix_ + name, std::move(shape), type});
    blueprint_.fillings.push_back(std::move(filling));
  }

  template <class Draw>
  std::vector<float>& floats(const std::string& name, const std::vector<size_t>& shape, const Draw& draw) {
    add(name, shape, Type::kF32, {});
    Random random(options_.seed, prefix_ + name);
    std::vector<float>& values = blueprint_.fillings.back().values;
    while (values.size() < blueprint_.header.tensors.back().weights()) values.push_back(draw(random));
    return values;
  }

  std::vector<float>& norm(const std::string& stem, size_t width, float size) {
    return floats(stem + ".weight", {width}, [size](Random& random) { return size * random.between(0.75F, 1.25F); });
  }

  void input_norm(const std::string& stem, float size = 1) {
    std::vector<float>& weights = norm(stem, shape_.hidden_size, size);
    for (const size_t channel : outliers(shape_.hidden_size)) weights[channel] *= kOutlierGain;
  }

  // Adds a weight matrix whose output has `gain` times the RMS of its input.
  void add_linear(const std::string& stem, size_t columns, size_t rows, float gain,
                  std::vector<size_t> outlier_rows = {}) {
    add(stem + ".weight", {columns, rows}, type_, {{}, gain / root(columns), std::move(outlier_rows)});
    rotated_names_.push_back(prefix_ + stem + ".weight");
    rotated_widths_.insert(columns);
  }

  void add_layer(size_t layer, bool deltanet) {
    prefix_ = fmt::format("blk.{}.", layer);
    input_norm("attn_norm");
    deltanet ? add_deltanet() : add_attention();
    input_norm(hybrid_ ? "post_attention_norm" : "ffn_norm");
    const size_t width = shape_.intermediate_size;
    add_linear("ffn_gate", shape_.hidden_size, width, 1 / input_rms());
    add_linear("ffn_up", shape_.hidden_size, width, 1 / input_rms(), outliers(width));
    add_linear("ffn_down", width, shape_.hidden_size, 1 / (kSwigluRms * outlier_growth(width)));
  }

  void add_deltanet() {
    const size_t width = shape_.num_value_heads * shape_.state_size;
    const size_t channels = width + 2 * shape_.num_key_heads * shape_.state_size;
    add_linear("attn_qkv", shape_.hidden_size, channels, 1 / input_rms());
    add_linear("attn_gate", shape_.hidden_size, width, 1 / input_rms());
    for (const char* name : {"ssm_alpha.weight", "ssm_beta.weight"}) {
      add(name, {shape_.hidden_size, shape_.num_value_heads}, shape_.hadamard_block != 0 ? shape_.gate_type : type_,
          {.rms = 1 / (input_rms() * root(shape_.hidden_size))});
    }
    floats("ssm_conv1d.weight", {4, channels}, [](Random& random) { return 0.5F * random.bell(); });
    floats("ssm_a", {shape_.num_value_heads},
           [](Random& random) { return -2 / static_cast<float>(1U << random.below(14)); });
    floats("ssm_dt.bias", {shape_.num_value_heads}, [](Random& random) { return random.between(-2, 1); });
    norm("ssm_norm", shape_.state_size, 1);
    add_linear("ssm_out", width, shape_.hidden_size, 1 / kDeltaNetRms);
  }

  void add_attention() {
    const size_t width = shape_.num_heads * shape_.head_dim;
    const bool normed = shape_.architecture != "llama";
    const float spread = std::sqrt(kScoreSpread);
    add_linear("attn_q", shape_.hidden_size, hybrid_ ? 2 * width : width, (normed ? 1 : spread) / input_rms());
    add_linear("attn_k", shape_.hidden_size, shape_.num_kv_heads * shape_.head_dim,
               (normed ? 1 : spread) / input_rms());
    add_linear("attn_v", shape_.hidden_size, shape_.num_kv_heads * shape_.head_dim, 1 / input_rms());
    if (normed) {
      norm("attn_q_norm", shape_.head_dim, spread);
      norm("attn_k_norm", shape_.head_dim, spread);
    }
    // The sigmoid gate about halves the result.
    add_linear("attn_output", width, shape_.hidden_size, (hybrid_ ? 1.8F : 1) / kAttentionRms);
  }

  void add_mtp_block() {
    const Type main_type = std::exchange(type_, Type::kQ4_0);
    add_layer(num_layers_, false);
    add_linear("nextn.eh_proj", 2 * shape_.hidden_size, shape_.hidden_size, 1);
    for (const char* stem : {"nextn.enorm", "nextn.hnorm", "nextn.shared_head_norm"}) norm(stem, shape_.hidden_size, 1);
    type_ = main_type;
    set("nextn_predict_layers", 1);
  }

  void set(const std::string& key, size_t value) { entry(key) = static_cast<uint32_t>(value); }
  gguf::Header::Entry& entry(const std::string& key) {
    return blueprint_.header.values[std::string(shape_.architecture) + "." + key];
  }

  void describe() {
    auto& values = blueprint_.header.values;
    values["general.architecture"] = std::string(shape_.architecture);
    values["general.name"] = fmt::format("Synthetic {}", shape_.name);
    values["general.file_type"] = gguf::info(type_).file_type;
    values["general.quantization_version"] = uint32_t{2};
    values[kSyntheticKey] = true;
    set("block_count", num_layers_ + (options_.mtp ? 1 : 0));
    set("context_length", shape_.context);
    set("embedding_length", shape_.hidden_size);
    set("feed_forward_length", shape_.intermediate_size);
    set("attention.head_count", shape_.num_heads);
    set("attention.head_count_kv", shape_.num_kv_heads);
    set("attention.key_length", shape_.head_dim);
    set("attention.value_length", shape_.head_dim);
    entry("attention.layer_norm_rms_epsilon") = 1e-6F;
    entry("rope.freq_base") = shape_.rope_theta;
    if (shape_.yarn_context != 0) {
      entry("rope.scaling.type") = std::string("yarn");
      entry("rope.scaling.factor") = 4.0F;
      set("rope.scaling.original_context_length", shape_.yarn_context);
    }
    if (!hybrid_) return;
    set("rope.dimension_count", 64);
    entry("rope.dimension_sections") = std::vector<int32_t>{11, 11, 10, 0};
    set("ssm.conv_kernel", 4);
    set("ssm.state_size", shape_.state_size);
    set("ssm.group_count", shape_.num_key_heads);
    set("ssm.time_step_rank", shape_.num_value_heads);
    set("ssm.inner_size", shape_.num_value_heads * shape_.state_size);
    set("full_attention_interval", 4);
  }

  void describe_hadamard() {
    std::vector<int32_t> widths;
    std::vector<int32_t> signs;
    Random random(options_.seed, "signs");
    for (const size_t width : rotated_widths_) {
      widths.push_back(static_cast<int32_t>(width));
      for (size_t i = 0; i < width; ++i) signs.push_back(static_cast<int32_t>(random.sign()));
    }
    auto& values = blueprint_.header.values;
    values["prism.hadamard.version"] = shape_.tied ? 2U : 1U;
    if (shape_.tied) values["prism.hadamard.tied_output"] = true;
    values["prism.hadamard.block_size"] = static_cast<uint32_t>(shape_.hadamard_block);
    values["prism.hadamard.transform"] = std::string("normalized-sylvester-walsh-hadamard");
    values["prism.hadamard.axis"] = std::string("input-last-dimension");
    values["prism.hadamard.sign_mode"] = std::string("explicit");
    values["prism.hadamard.sign_widths"] = widths;
    values["prism.hadamard.sign_values"] = signs;
    values["prism.hadamard.weight_names"] = rotated_names_;
    values["prism.hadamard.inverse_weight_names"] = std::vector<std::string>{"token_embd.weight"};
    values["prism.hadamard.gdn_v_grouped"] = true;
  }

  const Options& options_;
  const Shape& shape_;
  Type type_;
  size_t num_layers_;
  bool hybrid_;
  std::string prefix_;
  std::vector<std::string> rotated_names_;
  std::set<size_t> rotated_widths_;
  Blueprint blueprint_;
};

}  // namespace

Blueprint make_blueprint(const Options& options) { return Builder(options).build(); }

}  // namespace shohin::synth
