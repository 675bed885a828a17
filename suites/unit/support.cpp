#include "suites/unit/support.h"

#include <cstdlib>

#include "harness/common/builtin.h"
#include "harness/synth/generate.h"
#include "harness/synth/random.h"
#include "platform/strings.h"

namespace shohin::test {

synth::Blueprint blueprint(std::string_view shape, std::optional<gguf::Type> type) {
  return synth::make_blueprint({.shape = synth::shape_named(shape), .type = type});
}

FileBytes generate(const synth::Blueprint& blueprint) {
  FileBytes file;
  synth::generate(blueprint, 1, [&](Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
  return file;
}

FileBytes builtin(std::string_view name) { return {builtin_file(name).begin(), builtin_file(name).end()}; }

std::span<uint8_t> tensor_data(FileBytes& file, std::string_view name) {
  const Bytes data = gguf::File("test.gguf", file).tensor(name).data;
  return std::span(file).subspan(static_cast<size_t>(data.data() - file.data()), data.size());
}

std::filesystem::path source_path(const std::string& relative) {
  return std::filesystem::path(SHOHIN_SOURCE_DIR) / relative;
}

std::vector<Token> mame_conversation() {
  const std::string text = read_file(source_path("suites/mame/tokens.json"), 1 << 20);
  std::vector<Token> tokens;
  for (const std::string_view id : split(text, "[],")) tokens.push_back(static_cast<Token>(parse_unsigned(id).value()));
  return tokens;
}

reference::Rows stored_logits(const std::string& name) {
  constexpr size_t kVocabSize = 1509;
  const std::string file = read_file(source_path("suites/mame/" + name + "-logits.npy"), 1 << 24);
  reference::Rows rows;
  for (size_t at = 10 + load_unaligned<uint16_t>(&file[8]); at < file.size(); at += sizeof(float)) {
    if (rows.empty() || rows.back().size() == kVocabSize) rows.emplace_back();
    rows.back().push_back(load_unaligned<float>(&file[at]));
  }
  return rows;
}

std::vector<Token> random_tokens(size_t count, size_t vocab_size, uint64_t seed) {
  synth::Random random(seed, "tokens");
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random.below(vocab_size));
  return tokens;
}

std::vector<float> random_floats(size_t count, uint64_t seed) {
  synth::Random random(seed, "floats");
  std::vector<float> values(count);
  for (float& value : values) value = random.bell();
  return values;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

std::ostream& operator<<(std::ostream& out, const Setting& setting) { return out << setting.name; }

Setting on_cpu(const std::string& tier) {
  return {"cpu_" + tier, {.backend = EngineOptions::Backend::kCpu, .cpu_kernels = tier, .threads = 2, .batch = 24}};
}

Setting on_vulkan(const std::string& kernels, const std::string& name, const std::string& place) {
  return {
      "vulkan_" + (name.empty() ? kernels : name),
      {.backend = EngineOptions::Backend::kVulkan, .place = place, .gpu_kernels = kernels, .threads = 2, .batch = 24}};
}

std::string why_not(const Setting& setting) {
  if (setting.options.backend != EngineOptions::Backend::kVulkan) return {};
  const vulkan::DeviceList list = vulkan::list_devices();
  EXPECT_TRUE(!list.devices.empty() || environment("SHOHIN_REQUIRE_VULKAN").empty()) << list.empty_because;
  const auto has_matrices = [](const vulkan::DeviceInfo& device) { return device.matrix_side > 0; };
  if (setting.options.gpu_kernels == "matrix" && environment("SHOHIN_REQUIRE_VULKAN").empty() &&
      std::ranges::none_of(list.devices, has_matrices))
    return "no device has cooperative matrices";
  return list.empty_because;
}

}  // namespace shohin::test
