// Parity holds on every backend, format, architecture and placement.
#include "model/fold.h"
#include "suites/unit/parity_support.h"

namespace shohin::test {
namespace {

using gguf::Type;

struct Case {
  std::string name;
  Setting setting;
  std::function<synth::Blueprint()> blueprint;
  size_t depth = 0;
};

std::ostream& operator<<(std::ostream& out, const Case& c) { return out << c.setting << "_" << c.name; }

class Parity : public testing::TestWithParam<Case> {};

TEST_P(Parity, Holds) {
  SKIP_UNLESS_RUNNABLE(GetParam().setting);
  const Loaded loaded(generate(GetParam().blueprint()));
  expect_parity(loaded.model, GetParam().setting.options, GetParam().depth);
}

// Every width is the same, so that a software driver has few kernels to compile for each type.
synth::Blueprint narrow(Type type) {
  synth::Options options{.shape = synth::shape_named("tiny-qwen3"), .type = type, .num_layers = 1};
  options.shape.hidden_size = options.shape.intermediate_size = options.shape.num_heads * options.shape.head_dim;
  return synth::make_blueprint(options);
}

std::vector<Case> formats() {
  std::vector<Case> cases;
  for (const gguf::TypeInfo& info : gguf::runnable_types()) {
    const Type type = info.type;
    const std::string name(info.name);
    for (const cpu::Kernels* tier : cpu::supported_tiers())
      cases.push_back({name, on_cpu(tier->name), [type] { return blueprint("tiny", type); }});
    cases.push_back({name, on_vulkan("portable"), [type] { return narrow(type); }});
    if (low_bit_format(type)) cases.push_back({name, on_vulkan("dot"), [type] { return narrow(type); }});
  }
  return cases;
}

// Siblings of different types, as in third-party files, and siblings of which only some are rotated.
synth::Blueprint mixed() {
  synth::Blueprint mixture = blueprint("tiny-2");
  for (gguf::TensorSpec& tensor : mixture.header.tensors) {
    if (tensor.name == "blk.0.ffn_up.weight" || tensor.name == "blk.3.attn_v.weight") tensor.type = Type::kQ8_0;
  }
  std::erase_if(
      std::get<std::vector<std::string>>(mixture.header.values["prism.hadamard.weight_names"]),
      [](const std::string& name) { return name == "blk.0.ffn_down.weight" || name == "blk.1.ssm_out.weight"; });
  mixture.header.values["prism.hadamard.sign_mode"] = std::string("identity");
  return mixture;
}

synth::Blueprint widest_rotation() {
  synth::Options options{.shape = synth::shape_named("tiny-2"), .num_layers = 1};
  options.shape.hidden_size = options.shape.intermediate_size = options.shape.hadamard_block = 4096;
  options.shape.num_value_heads = 32;
  return synth::make_blueprint(options);
}

synth::Blueprint odd_heads() {
  synth::Options options{.shape = synth::shape_named("tiny"), .type = Type::kQ2_0};
  options.shape.state_size = options.shape.head_dim = 96;
  options.shape.num_heads = 10;
  options.shape.num_kv_heads = 1;
  return synth::make_blueprint(options);
}

// The first sublayer's inputs then all have the same magnitude, so 8 bits hold them exactly. That must not set the
// limit.
synth::Blueprint flat_input() {
  synth::Blueprint flat = blueprint("tiny");
  for (synth::Filling& filling : flat.fillings) {
    if (filling.values.size() == 512) std::fill(filling.values.begin(), filling.values.end(), 1.0F);
  }
  return flat;
}

std::vector<Case> models() {
  const auto shape = [](const char* name) { return [name] { return blueprint(name); }; };
  const auto outliers = [] { return synth::make_blueprint({.shape = synth::shape_named("tiny"), .outliers = true}); };
  std::vector<Case> cases;
  for (const Setting& setting : {on_cpu(), on_vulkan("portable")}) {
    cases.insert(cases.end(), {{"rotated", setting, shape("tiny-2")},
                               {"rotated_tied", setting, shape("tiny-2-tied")},
                               {"qwen3_at_depth", setting, shape("tiny-qwen3"), 600},
                               {"llama", setting, shape("tiny-llama")},
                               {"mixed", setting, mixed},
                               {"odd_heads", setting, odd_heads}});
  }
  cases.push_back({"flat_input", on_cpu(), flat_input});
  for (const Setting& setting : {on_cpu(), on_vulkan("portable")})
    cases.push_back({"block_4096", setting, widest_rotation});
  for (const Setting& setting : {on_cpu(), on_vulkan("dot")}) cases.push_back({"outliers", setting, outliers});
  cases.push_back({"rotated", on_vulkan("dot"), shape("tiny-2")});
  return cases;
}

// A batch of 70 reaches the prefill kernels. Only ci/gpu_table tries every tile configuration, because lavapipe
// compiles them too slowly.
std::vector<Case> gpu_shapes() {
  const auto with = [](const char* kernels, size_t shape, size_t batch) {
    Setting setting = on_vulkan(kernels, fmt::format("{}_{}_batch_{}", kernels, shape, batch));
    setting.options.gpu_tuning = std::to_string(shape);
    setting.options.batch = batch;
    return setting;
  };
  return {{"tiny_at_depth", with("matrix", 0, 70), [] { return blueprint("tiny"); }, 100},
          {"Q2_0", with("matrix", 1, 70), [] { return narrow(Type::kQ2_0); }},
          {"Q1_0", with("portable", 2, 70), [] { return narrow(Type::kQ1_0); }},
          {"Q2_0", with("dot", 2, 70), [] { return narrow(Type::kQ2_0); }}};
}

std::vector<Case> kv_types() {
  std::vector<Case> cases;
  for (Setting setting : {on_cpu("portable"), on_cpu(), on_vulkan("portable")}) {
    setting.options.keys = KvType::kQ8;
    setting.options.values = KvType::kQ4;
    cases.push_back({"q8_q4_at_depth", setting, [] { return blueprint("tiny-qwen3"); }, 100});
    std::swap(setting.options.keys, setting.options.values);
    cases.push_back({"q4_q8_odd_heads", setting, odd_heads});
  }
  return cases;
}

std::vector<Case> placements() {
  Setting last_layers = on_vulkan("dot", "ngl_2");
  last_layers.options.gpu_layers = 2;
  std::vector<Case> cases;
  for (const Setting& setting :
       {last_layers, on_vulkan("dot", "attention", "deltanet=cpu,attention=gpu"),
        on_vulkan("dot", "first_layers", "0-1=gpu"), on_vulkan("dot", "ffn_and_head", "ffn=gpu,head=gpu"),
        on_vulkan("dot", "mixers", "all=gpu,ffn=cpu")}) {
    cases.push_back({"tiny", setting, [] { return blueprint("tiny"); }});
  }
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Formats, Parity, testing::ValuesIn(formats()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Models, Parity, testing::ValuesIn(models()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(GpuShapes, Parity, testing::ValuesIn(gpu_shapes()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(KvTypes, Parity, testing::ValuesIn(kv_types()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Placements, Parity, testing::ValuesIn(placements()), testing::PrintToStringParamName());

}  // namespace
}  // namespace shohin::test
