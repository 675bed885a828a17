#include "reference/hyperparameters.h"

namespace shohin::reference {
namespace {

size_t whole(int64_t value) { return static_cast<size_t>(value); }

void read_hadamard(const gguf::File& file, Hyperparameters& h) {
  h.hadamard_block = whole(file.value("prism.hadamard.block_size").integer());
  h.grouped_value_heads = file.integer_or("prism.hadamard.gdn_v_grouped", 0) != 0;
  for (const std::string_view name : file.value("prism.hadamard.weight_names").strings()) {
    h.rotated_weights.emplace(name);
  }
  // In version 2 the tied LM head takes a rotated input, although its name is not in that list.
  if (file.value("prism.hadamard.version").integer() == 2) h.rotated_weights.emplace("token_embd.weight");
  const gguf::Value* inverse = file.find("prism.hadamard.inverse_weight_names");
  h.rotated_embedding = inverse != nullptr && inverse->count() > 0;

  if (file.value("prism.hadamard.sign_mode").string() == "identity") return;
  const std::vector<int64_t> values = file.value("prism.hadamard.sign_values").integers();
  size_t next = 0;
  for (const int64_t width : file.value("prism.hadamard.sign_widths").integers()) {
    for (int64_t i = 0; i < width; ++i) h.signs[whole(width)].push_back(static_cast<double>(values.at(next++)));
  }
}

}  // namespace

Hyperparameters::Hyperparameters(const gguf::File& file) : architecture(file.value("general.architecture").string()) {
  const std::string prefix = architecture + ".";
  const auto number = [&](const char* key) { return whole(file.value(prefix + key).integer()); };
  const auto number_or = [&](const char* key, size_t absent) {
    return file.find(prefix + key) != nullptr ? number(key) : absent;
  };

  num_layers = number("block_count") - number_or("nextn_predict_layers", 0);
  rms_norm_eps = file.value(prefix + "attention.layer_norm_rms_epsilon").real();
  num_heads = number("attention.head_count");
  num_kv_heads = number_or("attention.head_count_kv", num_heads);
  head_dim = number_or("attention.key_length", number("embedding_length") / num_heads);
  rope_dim = number_or("rope.dimension_count", head_dim);
  rope_theta = file.real_or(prefix + "rope.freq_base", 10000);
  if (file.string_or(prefix + "rope.scaling.type", "none") == "yarn") {
    yarn_factor = file.value(prefix + "rope.scaling.factor").real();
    yarn_context = file.value(prefix + "rope.scaling.original_context_length").real();
  }

  is_deltanet.resize(num_layers);
  if (architecture == "qwen35") {
    state_size = number("ssm.state_size");
    num_key_heads = number("ssm.group_count");
    num_value_heads = number("ssm.time_step_rank");
    const gguf::Value* listed = file.find(prefix + "attention.recurrent_layers");
    for (size_t i = 0; i < num_layers; ++i) {
      is_deltanet[i] =
          listed != nullptr ? listed->integers().at(i) != 0 : (i + 1) % number_or("full_attention_interval", 4) != 0;
    }
  }
  if (file.find("prism.hadamard.version") != nullptr) read_hadamard(file, *this);
}

}  // namespace shohin::reference
