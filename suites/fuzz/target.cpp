#include "suites/fuzz/target.h"

#include "harness/synth/generate.h"
#include "platform/fail.h"
#include "platform/files.h"
#include "text/pre_tokenizer.h"

namespace shohin::fuzz {
namespace {

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "this does not hold: {}\n", property);
  std::abort();
}

bool is_utf8(std::string_view text) { return find_invalid_utf8(text) == std::string_view::npos; }

bool is_refused(const std::function<void()>& action) {
  try {
    action();
    return false;
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal says why");
    return true;
  }
}

Seeds written_seeds(std::string_view name) {
  const std::string text = read_file(fmt::format("{}/seeds/{}.txt", SHOHIN_FUZZ_DIR, name), size_t{1} << 20);
  Seeds seeds;
  for (std::string_view rest = text; !rest.empty();) seeds.emplace_back(take_until(rest, "\n=====\n"));
  return seeds;
}

std::string_view take_line(std::string_view& text) { return take_until(text, "\n"); }

std::vector<std::string_view> pieces_of(std::string_view text) {
  std::vector<std::string_view> pieces;
  for (; !text.empty(); text.remove_prefix(pieces.back().size())) {
    pieces.push_back(text.substr(0, 1 + (static_cast<uint8_t>(text.front()) + text.size()) % 8));
  }
  return pieces;
}

synth::Shape minimal_shape(std::string_view architecture) {
  return {.name = "least",
          .architecture = architecture,
          .num_layers = 1,
          .hidden_size = 32,
          .intermediate_size = 32,
          .num_heads = 1,
          .num_kv_heads = 1,
          .head_dim = 64,
          .vocab_size = 288,
          .context = 4096,
          .rope_theta = 1e4F,
          .tied = true,
          .type = gguf::Type::kQ4_0,
          .num_key_heads = 1,
          .num_value_heads = 1,
          .state_size = 32};
}

std::string generated(const synth::Blueprint& blueprint) {
  std::string file;
  synth::generate(blueprint, 1, [&](Bytes bytes) { file += as_text(bytes); });
  return file;
}

}  // namespace shohin::fuzz
