#include "harness/cli/flags.h"

#include <limits>
#include <map>

#include "platform/files.h"
#include "platform/strings.h"
#include "text/tokenizer.h"

namespace shohin::cli {
namespace {

constexpr size_t kMaxListLength = 64;

KvType parse_kv_type(std::string_view flag, std::string_view text) {
  for (const KvType type : {KvType::kF32, KvType::kF16, KvType::kQ8, KvType::kQ4}) {
    if (lowercase(text) == name_of(type) || lowercase(text) + "_0" == name_of(type)) return type;
  }
  fail("{} is '{}', not f16, q8_0, q4_0 or f32", flag, text);
}

// A bare number is in MiB, as llama.cpp's sizes are.
size_t parse_size(std::string_view flag, const std::string& text) {
  constexpr double kMib = 1 << 20;
  constexpr double kLargest = 1e15;
  static const std::map<std::string, double> units = {{"", kMib},  {"m", kMib},        {"mib", kMib},       {"mb", 1e6},
                                                      {"gb", 1e9}, {"g", 1024 * kMib}, {"gib", 1024 * kMib}};
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const auto unit = units.find(lowercase(trim(end)));
  const bool valid = end != text.c_str() && unit != units.end() && number >= 0 && number * unit->second <= kLargest;
  if (!valid) fail("{} is '{}'; it must be a size such as 3.5GB, 4GiB or 3500 (MiB)", flag, text);
  return static_cast<size_t>(number * unit->second);
}

}  // namespace

size_t parse_count(std::string_view flag, std::string_view text, size_t min_value, size_t max_value) {
  const auto value = parse_unsigned(trim(text));
  if (!value || *value < min_value || *value > max_value) {
    fail("{} is '{}'; it must be a whole number from {} to {}", flag, text, min_value, max_value);
  }
  return *value;
}

CLI::Option* add_text(CLI::App& flags, const std::string& names, const std::string& description,
                      const std::function<void(const std::string&)>& take) {
  return flags.add_option_function<std::string>(names, take, description);
}

CLI::Option* add_count(CLI::App& flags, const std::string& names, size_t& value, size_t min_value, size_t max_value,
                       const std::string& description) {
  const auto take = [=, &value](const std::string& text) {
    value = parse_count(split(names, ",").front(), text, min_value, max_value);
  };
  return add_text(flags, names, description, take)
      ->type_name("N")
      ->default_str(value != 0 ? std::to_string(value) : "");
}

double parse_real(std::string_view flag, const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (end == text.c_str() || !trim(end).empty()) fail("{} is '{}'; it must be a number such as 0.7", flag, text);
  return value;
}

CLI::Option* add_real(CLI::App& flags, const std::string& name, double& value, const std::string& description) {
  return add_text(flags, name, description, [name, &value](const std::string& text) { value = parse_real(name, text); })
      ->type_name("X")
      ->default_str(fmt::format("{}", value));
}

void add_counts(CLI::App& flags, const std::string& names, std::vector<size_t>& values,
                const std::string& description) {
  const auto take = [=, &values](const std::string& text) {
    const std::string_view flag = split(names, ",").front();
    values.clear();
    for (const std::string_view item : split(text, ", ")) values.push_back(parse_count(flag, item, 0, kMaxTokenCount));
    if (values.empty() || values.size() > kMaxListLength) fail("{} takes 1 to {} numbers", flag, kMaxListLength);
  };
  add_text(flags, names, description, take)->type_name("N,...")->default_str(fmt::format("{}", fmt::join(values, ",")));
}

CLI::Option* add_model(CLI::App& flags, std::string& model) {
  model = "mame";
  return flags.add_option("-m,--model", model, "A GGUF file, a catalogue name or OWNER/REPO/FILE")
      ->capture_default_str();
}

void add_pin(CLI::App& flags, checkpoint::Pin& pin) {
  // An empty value usually comes from a variable that is not set, and must not pass for "no pin".
  const auto add = [&flags](const std::string& name, std::string& value, const char* description) {
    return add_text(flags, name, description, [name, &value](const std::string& text) {
      if (trim(text).empty()) fail("{} is empty", name);
      value = text;
    });
  };
  CLI::Option* manifest =
      add("--manifest", pin.manifest, "Your list of files and hashes: sha256sum's output, JSON or a table");
  add("--sha256", pin.sha256, "The hash that the file must have")->excludes(manifest);
}

void add_database(CLI::App& flags, std::string& database) {
  flags.add_option("--db", database, "The results database; by default $SHOHIN_DB or ~/.local/share/shohin/results.db");
}

void add_threads(CLI::App& flags, size_t& threads) {
  add_count(flags, "-t,--threads", threads, 1, EngineOptions::kMaxThreads, "CPU threads; by default one for each core");
}

void add_engine_flags(CLI::App& flags, EngineOptions& options, bool* reference) {
  const std::string backends = reference != nullptr ? "auto, reference, cpu or vulkan" : "auto, cpu or vulkan";
  add_text(flags, "--backend", "The backend: " + backends + "; auto takes a hardware GPU if there is one",
           [=, &options](const std::string& text) {
             if (reference != nullptr && lowercase(text) == "reference") {
               *reference = true;
             } else if (const auto backend = backend_named(text)) {
               options.backend = *backend;
             } else {
               fail("--backend is '{}', not {}", text, backends);
             }
           });
  flags.add_option("--device", options.device, "The GPU, by its index or a part of its name (see devices)");
  add_text(flags, "--n-gpu-layers,--gpu-layers",
           "Run the last N layers on the GPU (also -ngl); all, or more than the model has, includes the output head",
           [&options](const std::string& text) {
             constexpr size_t kAll = std::numeric_limits<int32_t>::max();
             if (text != "auto")
               options.gpu_layers = text == "all" || text == "-1" ? kAll : parse_count("-ngl", text, 0, kAll);
           })
      ->type_name("N");
  flags.add_option("--place", options.place,
                   "Placement rules, such as deltanet=cpu,attention=gpu or 0-15=gpu; auto measures and picks the "
                   "fastest placement that fits");
  add_text(flags, "--gpu-memory", "The maximum GPU memory to use, such as 3.5GB or 3500MiB; by default what is free",
           [&options](const std::string& text) { options.gpu_memory = parse_size("--gpu-memory", text); })
      ->type_name("SIZE");
  add_threads(flags, options.threads);
  add_count(flags, "-c,--ctx-size", options.context, 0, kMaxTokenCount, "The context size in tokens; by default 4096");
  add_count(flags, "-b,--batch-size", options.batch, 1, EngineOptions::kMaxBatch,
            "The maximum number of tokens per prefill batch");
  add_text(flags, "--cache-type-k", "The KV cache type for keys (also -ctk): f16, q8_0, q4_0 or f32",
           [&options](const std::string& text) { options.keys = parse_kv_type("-ctk", text); });
  add_text(flags, "--cache-type-v", "The KV cache type for values (also -ctv): f16, q8_0, q4_0 or f32",
           [&options](const std::string& text) { options.values = parse_kv_type("-ctv", text); });
  flags.add_option("--cpu-kernels", options.cpu_kernels,
                   "The CPU kernel tier: auto, or one that `shohin devices` lists");
  flags.add_option("--gpu-kernels", options.gpu_kernels,
                   "The GPU kernel tier: auto, matrix (cooperative matrices), dot (int8 dot products) or portable");
  flags.add_option("--gpu-tuning", options.gpu_tuning,
                   "How GPU tile configurations are chosen: auto measures and caches them, a tuning file pins them, "
                   "and off or a number selects fixed ones");
}

TextInput::TextInput(CLI::App& flags)
    : prompt_flag_(flags.add_option("-p,--prompt", prompt_, "The input text")),
      file_flag_(flags.add_option("-f,--file", file_, "A UTF-8 file with the text, or - for standard input")) {
  prompt_flag_->excludes(file_flag_);
}

std::string TextInput::read() const {
  if (!given()) fail("give a text with -p or --file");
  return file_flag_->count() > 0 ? read_file(file_ == "-" ? "/dev/stdin" : file_, Tokenizer::kMaxTextBytes) : prompt_;
}

}  // namespace shohin::cli
