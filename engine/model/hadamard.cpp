#include "model/hadamard.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

namespace shohin {
namespace {

constexpr int64_t kMaxBlockSize = 4096;
constexpr size_t kMaxRotatedWidth = 65536;
constexpr std::string_view kPrefix = "prism.hadamard.";
constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kHead = "output.weight";

std::string key(std::string_view name) { return std::string(kPrefix).append(name); }

void require_text(const gguf::File& file, std::string_view name, std::string_view expected) {
  const std::string_view found = file.value(key(name)).string();
  if (found != expected) fail("{} is {}; only {} is supported", key(name), found, expected);
}

bool can_be_rotated(std::string_view name) {
  constexpr auto kSuffixes = std::to_array<std::string_view>(
      {".ffn_gate.weight", ".ffn_up.weight", ".ffn_down.weight", ".attn_qkv.weight", ".attn_gate.weight",
       ".ssm_out.weight", ".attn_q.weight", ".attn_k.weight", ".attn_v.weight", ".attn_output.weight"});
  return name == kHead ||
         std::any_of(kSuffixes.begin(), kSuffixes.end(), [name](auto suffix) { return name.ends_with(suffix); });
}

void read_explicit_signs(const gguf::File& file, Hadamard& hadamard) {
  const std::vector<int64_t> values = file.value(key("sign_values")).integers();
  if (!std::all_of(values.begin(), values.end(), [](int64_t sign) { return sign == 1 || sign == -1; })) {
    fail("{} holds a value other than 1 and -1", key("sign_values"));
  }
  std::span<const int64_t> rest = values;
  for (const int64_t listed : file.value(key("sign_widths")).integers()) {
    const auto width = static_cast<size_t>(listed);
    if (listed <= 0 || width % hadamard.block_size != 0 || hadamard.signs.contains(width)) {
      fail("{} holds {}; each must be a different multiple of {}", key("sign_widths"), listed, hadamard.block_size);
    }
    if (width > rest.size()) fail("{} adds up to more than the {} sign values", key("sign_widths"), values.size());
    for (const int64_t sign : rest.first(width)) hadamard.signs[width].push_back(static_cast<float>(sign));
    rest = rest.subspan(width);
  }
  if (!rest.empty()) fail("{} adds up to less than the {} sign values", key("sign_widths"), values.size());
}

void read_names(const gguf::File& file, Hadamard& hadamard) {
  for (const std::string_view name : file.value(key("weight_names")).strings()) {
    if (!can_be_rotated(name)) fail("{} lists {}, a kind that cannot be rotated", key("weight_names"), name);
    if (!hadamard.matrices.insert(name).second) fail("{} lists {} twice", key("weight_names"), name);
  }
  if (hadamard.matrices.empty()) fail("{} is empty", key("weight_names"));
  if (const gguf::Value* inverse = file.find(key("inverse_weight_names"))) {
    for (const std::string_view name : inverse->strings()) {
      if (name != kEmbedding) fail("{} lists {}; only {} may be there", inverse->key(), name, kEmbedding);
      hadamard.embedding = true;
    }
  }
}

void apply_tied_head(const gguf::File& file, Hadamard& hadamard) {
  const bool tied = file.find_tensor(kHead) == nullptr;
  if ((file.integer_or(key("tied_output"), 0) != 0) != (hadamard.version == 2)) {
    fail("{} must be true in version 2 and only there; the version is {}", key("tied_output"), hadamard.version);
  }
  if (hadamard.version == 2) {
    if (!tied || !hadamard.embedding) fail("{} 2 needs a rotated {} and no {}", key("version"), kEmbedding, kHead);
    hadamard.matrices.insert(kEmbedding);
  } else if (tied && hadamard.embedding) {
    fail("a rotated {} without {} needs {} 2", kEmbedding, kHead, key("version"));
  }
}

}  // namespace

Hadamard read_hadamard(const gguf::File& file) {
  Hadamard hadamard;
  if (file.find(key("version")) == nullptr) {
    for (const gguf::Value& value : file.values()) {
      if (value.key().starts_with(kPrefix)) fail("key {} is present and {} is missing", value.key(), key("version"));
    }
    return hadamard;
  }
  hadamard.version = file.value(key("version")).integer();
  if (hadamard.version != 1 && hadamard.version != 2) {
    fail("{} is {}; versions 1 and 2 are supported", key("version"), hadamard.version);
  }
  const int64_t block_size = file.value(key("block_size")).integer();
  if (block_size <= 0 || block_size > kMaxBlockSize || !std::has_single_bit(static_cast<size_t>(block_size))) {
    fail("{} is {}, not a power of two up to {}", key("block_size"), block_size, kMaxBlockSize);
  }
  hadamard.block_size = static_cast<size_t>(block_size);
  require_text(file, "transform", "normalized-sylvester-walsh-hadamard");
  require_text(file, "axis", "input-last-dimension");
  hadamard.groups_value_heads = file.integer_or(key("gdn_v_grouped"), 0) != 0;
  read_names(file, hadamard);
  apply_tied_head(file, hadamard);

  const std::string_view mode = file.value(key("sign_mode")).string();
  if (mode != "explicit" && mode != "identity") fail("{} is {}, not explicit or identity", key("sign_mode"), mode);
  if (mode == "explicit") read_explicit_signs(file, hadamard);

  std::set<std::string_view> names = hadamard.matrices;
  if (hadamard.embedding) names.insert(kEmbedding);
  for (const std::string_view name : names) {
    const size_t width = file.tensor(name).columns();
    if (width % hadamard.block_size != 0) {
      fail("{}: row length {} is not a multiple of {} ({})", name, width, key("block_size"), block_size);
    }
    if (hadamard.signs.contains(width)) continue;
    if (mode == "explicit") fail("{}: row length {} is not among {}", name, width, key("sign_widths"));
    if (width > kMaxRotatedWidth) fail("{}: row length {} is above the limit of {}", name, width, kMaxRotatedWidth);
    hadamard.signs[width].assign(width, 1.0F);
  }
  return hadamard;
}

}  // namespace shohin
