#include "harness/synth/vocabulary.h"

#include <fmt/format.h>

#include <unordered_set>

#include "harness/common/builtin.h"
#include "harness/synth/random.h"
#include "platform/strings.h"
#include "text/byte_alphabet.h"

namespace shohin::synth {
namespace {

constexpr int32_t kNormal = 1;
constexpr int32_t kControl = 3;
constexpr int32_t kUserDefined = 4;
constexpr int32_t kUnused = 5;

constexpr std::string_view kAddedTokens =
    "<|endoftext|> <|im_start|> <|im_end|> <|object_ref_start|> <|object_ref_end|> <|box_start|> <|box_end|> "
    "<|quad_start|> <|quad_end|> <|vision_start|> <|vision_end|> <|vision_pad|> <|image_pad|> <|video_pad|> "
    "<tool_call> </tool_call> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> <|fim_pad|> <|repo_name|> <|file_sep|> "
    "<tool_response> </tool_response> <think> </think>";

// Qwen3.5 pads its vocabulary from here on.
constexpr size_t kMaxOrdinaryTokens = 248044;

// Each word is an earlier one plus a short earlier one. The mean length comes to 7 bytes, as in Qwen's vocabulary.
void add_words(size_t count, std::vector<std::string>& tokens, std::vector<std::string>& merges) {
  constexpr size_t kLongest = 11;
  std::vector<std::string> endings;
  for (char letter = 'a'; letter <= 'z'; ++letter) endings.emplace_back(1, letter);
  std::vector<std::string> beginnings = endings;
  beginnings.emplace_back(" ");
  std::unordered_set<std::string> known;
  Random random(0, "vocabulary");
  while (tokens.size() < count) {
    const std::string left = beginnings[random.below(1 + random.below(beginnings.size()))];
    const std::string right = endings[random.below(1 + random.below(endings.size()))];
    const std::string word = left + right;
    if (word.size() > kLongest || !known.insert(word).second) continue;
    tokens.push_back(spell_bytes(word));
    merges.push_back(spell_bytes(left) + " " + right);
    beginnings.push_back(word);
    if (word.size() <= 3 && word.front() != ' ') endings.push_back(word);
  }
}

}  // namespace

void add_vocabulary(const Shape& shape, gguf::Header& header) {
  const std::vector<std::string_view> added = split(kAddedTokens, " ");
  std::vector<std::string> tokens;
  std::vector<std::string> merges;
  tokens.reserve(shape.vocab_size);
  for (int byte = 0; byte < 256; ++byte) tokens.push_back(spell_bytes(std::string(1, static_cast<char>(byte))));
  add_words(std::min(kMaxOrdinaryTokens, shape.vocab_size - added.size()), tokens, merges);

  const auto end_of_text = static_cast<uint32_t>(tokens.size());
  std::vector<int32_t> types(tokens.size(), kNormal);
  for (const std::string_view token : added) {
    tokens.emplace_back(token);
    types.push_back(token.starts_with("<|") ? kControl : kUserDefined);
  }
  while (tokens.size() < shape.vocab_size) tokens.push_back(fmt::format("[PAD{}]", tokens.size()));
  types.resize(tokens.size(), kUnused);

  auto& values = header.values;
  values["tokenizer.ggml.model"] = std::string("gpt2");
  values["tokenizer.ggml.pre"] = std::string(shape.architecture == "qwen35"  ? "qwen35"
                                             : shape.architecture == "qwen3" ? "qwen2"
                                                                             : "smollm");
  values["tokenizer.ggml.tokens"] = std::move(tokens);
  values["tokenizer.ggml.token_type"] = std::move(types);
  values["tokenizer.ggml.merges"] = std::move(merges);
  values["tokenizer.ggml.bos_token_id"] = end_of_text;
  values["tokenizer.ggml.padding_token_id"] = end_of_text;
  values["tokenizer.ggml.eos_token_id"] = end_of_text + 2;
  values["tokenizer.ggml.add_bos_token"] = false;
  values["tokenizer.chat_template"] = std::string(as_text(builtin_file("mame.jinja")));
}

}  // namespace shohin::synth
