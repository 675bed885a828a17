#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "harness/hub/model_source.h"
#include "model/fold.h"
#include "results/table.h"
#include "text/tokenizer.h"

namespace shohin::cli {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const MemoryUse& use) {
  return {
      {"weights", use.weights}, {"kv", use.kv}, {"state", use.state}, {"scratch", use.scratch}, {"total", use.total()}};
}

// The size as the vendor counts it: 1 or log2(3) bits per parameter, and an FP16 scale per 128 parameters.
Json ideal_bytes(const Model& model) {
  const auto format = low_bit_format(model.main_type());
  if (!format) return nullptr;
  const double bits = (format->bits == 1 ? 1 : std::log2(3)) + 16.0 / 128;
  return std::llround(static_cast<double>(model.parameters()) * bits / 8);
}

Json describe(const Model& model) {
  const Config& config = model.config();
  const Hadamard& hadamard = model.hadamard();
  Json types = Json::object();
  for (const gguf::Tensor& tensor : model.file().tensors()) {
    const std::string name(gguf::info(tensor.type).name);
    types[name] = types.value(name, 0) + 1;
  }
  return {{"file", model.file().name()},
          {"name", model.file().string_or("general.name", "")},
          {"architecture", config.architecture},
          {"type", gguf::info(model.main_type()).name},
          {"tensor_types", types},
          {"parameters", model.parameters()},
          {"file_bytes", model.file().bytes().size()},
          {"tensor_bytes", model.tensor_bytes()},
          {"ideal_bytes", ideal_bytes(model)},
          {"layers", config.num_layers},
          {"deltanet_layers", std::count(config.recurrent.begin(), config.recurrent.end(), true)},
          {"skipped_mtp_layers", config.num_mtp_layers},
          {"embedding", config.hidden_size},
          {"feed_forward", config.intermediate_size},
          {"vocabulary", config.vocab_size},
          {"context_length", config.context_length},
          {"tied_head", model.file().find_tensor("output.weight") == nullptr},
          {"rotation_version", hadamard.version},
          {"rotation_block", hadamard.block_size}};
}

Json list_header(const gguf::File& file) {
  Json header = {{"keys", Json::object()}, {"tensors", Json::object()}};
  for (const gguf::Value& value : file.values()) header["keys"][std::string(value.key())] = value.summary();
  for (const gguf::Tensor& tensor : file.tensors()) {
    header["tensors"][std::string(tensor.name)] =
        fmt::format("{} [{}] at byte {}", gguf::info(tensor.type).name, fmt::join(tensor.shape, ", "),
                    file.data_start() + tensor.offset);
  }
  return header;
}

std::string format_members(const Json& object) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [key, value] : object.items())
    rows.push_back({key, value.is_string() ? value.get<std::string>() : value.dump()});
  return results::format_table(rows);
}

class Inspect final : public Command {
 public:
  explicit Inspect(CLI::App& program) : Command(program, "inspect", "Describe a model and its memory plan") {
    add_model(flags(), model_);
    flags().add_flag("--header", header_,
                     "List the metadata keys and tensors of any GGUF file, instead of describing the model");
    add_engine_flags(flags(), options_);
    add_count(flags(), "--parallel", options_.slots, 1, EngineOptions::kMaxSlots,
              "The number of parallel sequences to plan memory for (also -np)");
  }

 private:
  int run(Progress& progress) override {
    const auto file = ModelSource(model_, progress).open();
    if (header_) {
      Json header = list_header(*file);
      wants_json() ? print_json(header)
                   : print(format_members(header["keys"]) + "\n" + format_members(header["tensors"]));
      return kPass;
    }
    const Model model(file);
    const Tokenizer checked(*file);
    const Plan plan = make_plan(model, options_);
    Json document = describe(model);
    std::string shortage;
    try {
      plan.require_memory();
    } catch (const Error& error) {
      shortage = fmt::format("  It does not fit: {}.\n", error.what());
    }
    if (!wants_json()) {
      print(format_members(document) + "\n" + plan.describe() + shortage);
      return kPass;
    }
    document["plan"] = {{"placement", plan.placement.description()},
                        {"context", plan.context},
                        {"fits", shortage.empty()},
                        {"cpu", to_json(plan.cpu_memory)},
                        {"gpu", to_json(plan.gpu_memory)}};
    print_json(document);
    return kPass;
  }

  std::string model_;
  bool header_ = false;
  EngineOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_inspect(CLI::App& program) { return std::make_unique<Inspect>(program); }

}  // namespace shohin::cli
