#include "harness/synth/shape.h"

#include <array>
#include <string>

#include "platform/fail.h"
#include "platform/strings.h"

namespace shohin::synth {
namespace {

using gguf::Type;

constexpr size_t kQwen35VocabSize = 248320;
constexpr size_t kQwen3VocabSize = 151669;

// clang-format off
constexpr auto kShapes = std::to_array<Shape>({
    // After the name and architecture: num_layers, hidden_size, intermediate_size, num_heads, num_kv_heads, head_dim,
    // vocab_size, context, rope_theta, tied, type, and then the optional fields of Shape.
    {"27b",     "qwen35", 64, 5120, 17408, 24, 4, 256, kQwen35VocabSize, 262144, 1e7F, false, Type::kQ1_0, 16, 48},
    {"2-27b",   "qwen35", 64, 5120, 17408, 24, 4, 256, kQwen35VocabSize, 262144, 1e7F, false, Type::kPQ2_0, 16, 48, 128, 1024, Type::kBF16},
    {"2.5-27b", "qwen35", 64, 5120, 17408, 24, 4, 256, kQwen35VocabSize, 262144, 1e7F, false, Type::kPQ2_0, 16, 48, 128, 1024},
    {"2-2b",    "qwen35", 24, 2048,  6144,  8, 2, 256, kQwen35VocabSize, 262144, 1e7F, true,  Type::kPQ2_0, 16, 16, 128, 512},
    {"2-4b",    "qwen35", 32, 2560,  9216, 16, 4, 256, kQwen35VocabSize, 262144, 1e7F, true,  Type::kPQ2_0, 16, 32, 128, 512},
    {"2-9b",    "qwen35", 32, 4096, 12288, 16, 4, 256, kQwen35VocabSize, 262144, 1e7F, false, Type::kPQ2_0, 16, 32, 128, 4096},
    {"1.7b",    "qwen3",  28, 2048,  6144, 16, 8, 128, kQwen3VocabSize, 32768, 1e6F, true,  Type::kQ1_0, 0, 0, 0, 0, Type::kF32, 8192},
    {"4b",      "qwen3",  36, 2560,  9728, 32, 8, 128, kQwen3VocabSize, 32768, 5e6F, true,  Type::kQ1_0, 0, 0, 0, 0, Type::kF32, 8192},
    {"8b",      "qwen3",  36, 4096, 12288, 32, 8, 128, kQwen3VocabSize, 65536, 1e6F, false, Type::kQ1_0, 0, 0, 0, 0, Type::kF32, 16384},
    {"tiny",        "qwen35", 4, 512, 768, 4, 2, 256, 701, 8192, 1e7F, false, Type::kQ1_0, 2, 6},
    {"tiny-2",      "qwen35", 4, 512, 768, 4, 2, 256, 701, 8192, 1e7F, false, Type::kPQ2_0, 2, 6, 128, 256, Type::kBF16},
    {"tiny-2-tied", "qwen35", 4, 512, 768, 4, 2, 256, 701, 8192, 1e7F, true,  Type::kPQ2_0, 2, 6, 128, 128},
    {"tiny-qwen3",  "qwen3",  2, 512, 768, 6, 2, 128, 701, 8192, 1e6F, true,  Type::kQ1_0, 0, 0, 0, 0, Type::kF32, 2048},
    {"tiny-llama",  "llama",  2, 576, 704, 9, 3,  64, 701, 8192, 1e5F, true,  Type::kQ8_0},
});
// clang-format on

template <class Item>
const Item& find_named(std::span<const Item> items, std::string_view what, std::string_view name) {
  std::string names;
  for (const Item& item : items) {
    if (lowercase(item.name) == lowercase(name)) return item;
    names.append(names.empty() ? "" : ", ").append(lowercase(item.name));
  }
  fail("there is no {} named {}; there are {}", what, name, names);
}

}  // namespace

std::span<const Shape> shapes() { return kShapes; }
const Shape& shape_named(std::string_view name) { return find_named(shapes(), "shape", name); }
Type type_named(std::string_view name) { return find_named(gguf::runnable_types(), "type", name).type; }

}  // namespace shohin::synth
