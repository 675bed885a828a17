#include "text/pre_tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "platform/fail.h"

namespace shohin {
namespace {

// Unicode's White_Space property. PCRE2's \s also matches U+180E, but Hugging Face's regex engine does not.
constexpr std::string_view kSpace = R"(\t-\r\x{85}\p{Z})";

std::string qwen_pattern(std::string_view letter) {
  return fmt::format(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?[{0}]+|\p{{N}}| ?[^{1}{0}\p{{N}}]+[\r\n]*)"
                     R"(|[{1}]*[\r\n]+|[{1}]+(?![^{1}])|[{1}]+)",
                     letter, kSpace);
}

std::string gpt2_pattern() {
  return fmt::format(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+| ?[^{0}\p{{L}}\p{{N}}]+|[{0}]+(?![^{0}])|[{0}]+)",
                     kSpace);
}

const uint8_t* unsigned_data(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

constexpr auto kComposed = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int combining_class(int32_t code_point) { return utf8proc_get_property(code_point)->combining_class; }

// Sorts combining marks stably by their combining class.
void order_by_class(std::span<int32_t> marks) {
  if (std::ranges::is_sorted(marks, {}, combining_class)) return;
  std::map<int, std::vector<int32_t>> by_class;
  for (const int32_t mark : marks) by_class[combining_class(mark)].push_back(mark);
  auto next = marks.begin();
  for (const auto& [unused, alike] : by_class) next = std::ranges::copy(alike, next).out;
}

// Computes the canonical decomposition (NFD). utf8proc's own sorting of combining marks takes quadratic time.
std::vector<int32_t> decomposed(std::string_view text) {
  std::vector<int32_t> code_points;
  for (size_t at = 0; at < text.size();) {
    int32_t whole = 0;
    const auto bytes =
        utf8proc_iterate(unsigned_data(text) + at, static_cast<utf8proc_ssize_t>(text.size() - at), &whole);
    std::array<int32_t, 8> parts{};  // No character decomposes into more than four.
    const auto count =
        bytes < 0 ? bytes : utf8proc_decompose_char(whole, parts.data(), parts.size(), kComposed, nullptr);
    if (count < 0 || count > std::ssize(parts)) fail("the text cannot be normalized at byte {}", at);
    code_points.insert(code_points.end(), parts.begin(), parts.begin() + count);
    at += static_cast<size_t>(bytes);
  }
  const auto is_starter = [](int32_t code_point) { return combining_class(code_point) == 0; };
  for (auto end = code_points.begin(); end != code_points.end();) {
    const auto marks = std::find_if_not(end, code_points.end(), is_starter);
    end = std::find_if(marks, code_points.end(), is_starter);
    order_by_class({marks, end});
  }
  return code_points;
}

}  // namespace

class PreTokenizer::Pattern {
 public:
  explicit Pattern(std::string_view source) {
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(unsigned_data(source), source.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr));
    if (!code_) fail("PCRE2 cannot compile the tokenizer's pattern (error {}); it needs Unicode support", error);
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // If JIT compilation fails, the pattern is interpreted.
    // These patterns run in linear time, and the default match limit would reject a long run of spaces.
    if (context_) pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  // Splits each text into its matches and the stretches between them.
  std::vector<std::string_view> cut(const std::vector<std::string_view>& texts) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    std::vector<std::string_view> pieces;
    for (const std::string_view text : texts) {
      size_t done = 0;
      while (done < text.size()) {
        const int found = pcre2_match(code_.get(), unsigned_data(text), text.size(), done, PCRE2_NO_UTF_CHECK,
                                      match.get(), context_.get());
        if (found == PCRE2_ERROR_NOMATCH) break;
        if (found < 0) fail("the text cannot be split into words (PCRE2 error {})", found);
        const size_t* bounds = pcre2_get_ovector_pointer(match.get());
        if (bounds[0] > done) pieces.push_back(text.substr(done, bounds[0] - done));
        pieces.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
        done = bounds[1];
      }
      if (done < text.size()) pieces.push_back(text.substr(done));
    }
    return pieces;
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PreTokenizer::PreTokenizer(std::string_view name) : composes_(name.starts_with("qwen")) {
  if (name == "qwen2") {
    patterns_.emplace_back(qwen_pattern(R"(\p{L})"));
  } else if (name == "qwen35") {
    patterns_.emplace_back(qwen_pattern(R"(\p{L}\p{M})"));
  } else if (name == "smollm") {
    patterns_.emplace_back(R"(\p{N})");
    patterns_.emplace_back(gpt2_pattern());
  } else {
    fail("the pre-tokenizer {} is not supported; qwen2, qwen35 and smollm are", name);
  }
}

PreTokenizer::PreTokenizer(PreTokenizer&&) noexcept = default;
PreTokenizer::~PreTokenizer() = default;

std::string PreTokenizer::normalize(std::string_view text) const {
  const auto is_ascii = [](uint8_t byte) { return byte < 0x80; };
  if (!composes_ || std::ranges::all_of(text, is_ascii)) return std::string(text);
  std::vector<int32_t> buffer = decomposed(text);
  buffer.push_back(0);  // utf8proc encodes in place, and needs room for a terminating zero.
  const auto length = utf8proc_reencode(buffer.data(), std::ssize(buffer) - 1, kComposed);
  if (length < 0) fail("the text cannot be normalized: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(buffer.data()), static_cast<size_t>(length)};
}

std::vector<std::string_view> PreTokenizer::split(std::string_view text) const {
  std::vector<std::string_view> pieces = {text};
  for (const Pattern& pattern : patterns_) pieces = pattern.cut(pieces);
  return pieces;
}

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    int32_t code_point = 0;
    const auto length =
        utf8proc_iterate(unsigned_data(text) + at, static_cast<utf8proc_ssize_t>(text.size() - at), &code_point);
    if (length < 0) return at;
    at += static_cast<size_t>(length);
  }
  return std::string_view::npos;
}

}  // namespace shohin
