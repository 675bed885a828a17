// Fuzzes a model's shape and overrides of its header keys. A model that loads must run, and must agree with the
// reference. Mutating the bytes of a file would never produce another shape whose keys and tensors are consistent.
#include "reference/model.h"

#include "runtime/engine.h"
#include "server/protocol/fields.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

synth::Blueprint blueprint_from(const server::Fields& fields) {
  const std::string architecture = fields.required_text("architecture");
  synth::Shape shape = minimal_shape(architecture);
  const auto read = [&](const char* name, size_t& size, int64_t max_value) {
    size = static_cast<size_t>(fields.integer(name, 1, max_value).value_or(size));
  };
  read("layers", shape.num_layers, 4);
  read("embedding", shape.hidden_size, 256);
  read("feed_forward", shape.intermediate_size, 256);
  read("heads", shape.num_heads, 4);
  read("kv_heads", shape.num_kv_heads, 4);
  read("head_size", shape.head_dim, 256);
  read("key_heads", shape.num_key_heads, 4);
  read("value_heads", shape.num_value_heads, 4);
  read("state_size", shape.state_size, 128);
  read("hadamard_block", shape.hadamard_block, 256);
  read("yarn_context", shape.yarn_context, INT32_MAX);
  shape.tied = fields.flag("tied").value_or(true);
  shape.type = synth::type_named(fields.text("type").value_or("q8_0"));
  return synth::make_blueprint({.shape = shape, .mtp = fields.flag("mtp").value_or(false)});
}

void put_keys(const Json& keys, gguf::Header& header) {
  for (const auto& item : keys.items()) {
    const Json& value = item.value();
    gguf::Header::Entry& entry = header.values[item.key()];
    if (value.is_string()) entry = value.get<std::string>();
    if (value.is_boolean()) entry = value.get<bool>();
    if (value.is_number_integer()) entry = static_cast<int32_t>(value.get<int64_t>());
    if (value.is_number_float()) entry = value.get<float>();
    if (value.is_null()) header.values.erase(item.key());
  }
}

void run_model(std::string_view input) {
  const Json given = parse_json(input);
  const server::Fields fields(given);
  synth::Blueprint blueprint = blueprint_from(fields);
  put_keys(fields.object("keys").json(), blueprint.header);
  const std::string bytes = generated(blueprint);
  const Model model(std::make_shared<gguf::File>("input", bytes_of(bytes)));
  EngineOptions options{.backend = EngineOptions::Backend::kCpu, .threads = 1, .batch = 2};
  options.exact = true;
  options.context = 64;
  Engine engine(model, make_plan(model, options));
  const std::array<Token, 2> tokens = {1, 287};
  const std::vector<float> logits = engine.predict_each(0, tokens).back().logits;
  reference::Vector expected;
  require(!is_refused([&] { expected = reference::Model(model.file(), 1).logits(tokens).back(); }),
          "the reference takes what the engine takes");
  require(logits.size() == expected.size(), "there is a logit for each token");
  // The logits have a standard deviation of about 3, and reading a key differently would move them by about that much.
  for (size_t i = 0; i < logits.size(); ++i) require(std::abs(logits[i] - expected[i]) < 0.05, "the logits agree");
}

}  // namespace

Target model_target() { return {written_seeds("model"), run_model}; }

}  // namespace shohin::fuzz
