#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace shohin::gguf {

// A tensor's weight type. kQ2_0 and kQ2_0_G128 have the same id in files; the reader tells them apart by their offsets.
enum class Type : uint8_t {
  kF32,
  kF16,
  kBF16,
  kQ8_0,
  kQ4_0,
  kQ4_1,
  kQ5_0,
  kQ4_K,
  kQ5_K,
  kQ6_K,
  kQ1_0,
  kQ2_0,
  kQ2_0_G128,
  kPQ2_0,
  kPTQ1_0,
  kTQ1_0,
  kTQ2_0,
  // The types from here on cannot be run. Their sizes are known, so that a file that contains them can be inspected,
  // and can be loaded if they occur only in its multi-token prediction (MTP) layers.
  kQ5_1,
  kQ2_K,
  kQ3_K,
  kIQ4_NL,
  kIQ4_XS,
};

struct TypeInfo {
  Type type;
  std::string_view name;
  uint32_t id;         // The ggml type id in a tensor's header.
  uint32_t file_type;  // The value of general.file_type for a file of this type.
  size_t block_weights;
  size_t block_bytes;
};

std::span<const TypeInfo> all_types();
std::span<const TypeInfo> runnable_types();
const TypeInfo& info(Type type);
bool is_runnable(Type type);
size_t encoded_bytes(Type type, size_t weights);

enum class ValueType : uint8_t { kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kArray, kU64, kI64, kF64 };

constexpr std::string_view kMagic = "GGUF";
constexpr size_t kDefaultAlignment = 32;

}  // namespace shohin::gguf
