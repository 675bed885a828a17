#include "harness/checkpoint/catalogue.h"

#include <nlohmann/json.hpp>

#include "harness/common/builtin.h"
#include "platform/strings.h"

namespace shohin::checkpoint {
namespace {

PublishedOutput read_output(const nlohmann::json& json) {
  PublishedOutput output{.source = json.at("source"),
                         .prompt = json.value("prompt", ""),
                         .tokens = json.value("tokens", std::vector<Token>()),
                         .continuation = json.at("continuation"),
                         .first_step_is_normalized = json.contains("log_probabilities")};
  const char* key = output.first_step_is_normalized ? "log_probabilities" : "logits";
  for (const nlohmann::json& pair : json.value(key, nlohmann::json::array())) {
    output.first_step.push_back({pair.at(0), pair.at(1)});
  }
  return output;
}

std::vector<Entry> read_catalogue() {
  std::vector<Entry> entries;
  const auto document = nlohmann::json::parse(as_text(builtin_file("catalogue.json")));
  for (const nlohmann::json& json : document.at("checkpoints")) {
    entries.push_back({json.at("file"), json.at("bytes").get<size_t>(), json.value("sha256", ""),
                       json.value("corroborated", true), json.value("name", ""), json.value("repo", ""),
                       json.value("revision", "")});
    if (json.contains("output")) entries.back().output = read_output(json.at("output"));
  }
  return entries;
}

}  // namespace

std::span<const Entry> catalogue() {
  static const std::vector<Entry> kEntries = read_catalogue();
  return kEntries;
}

const Entry* find_by_name(std::string_view name) {
  const std::string wanted = lowercase(name);
  for (const Entry& entry : catalogue()) {
    const std::string file = lowercase(entry.file);
    if (wanted.empty() || !file.ends_with(".gguf")) continue;
    if (wanted == entry.name || wanted == file || wanted + ".gguf" == file) return &entry;
  }
  return nullptr;
}

const Entry* find_by_hash(std::span<const Entry> entries, std::string_view sha256) {
  const Entry* found = nullptr;
  // Where a file has been renamed, its present name comes last.
  for (const Entry& entry : entries) found = entry.sha256 == sha256 ? &entry : found;
  return found;
}

}  // namespace shohin::checkpoint
