#include "gguf/types.h"

#include <array>

namespace shohin::gguf {
namespace {

// The rows must be in the order of the Type enumeration.
constexpr auto kTypes = std::to_array<TypeInfo>({
    {Type::kF32, "F32", 0, 0, 1, 4},
    {Type::kF16, "F16", 1, 1, 1, 2},
    {Type::kBF16, "BF16", 30, 32, 1, 2},
    {Type::kQ8_0, "Q8_0", 8, 7, 32, 34},
    {Type::kQ4_0, "Q4_0", 2, 2, 32, 18},
    {Type::kQ4_1, "Q4_1", 3, 3, 32, 20},
    {Type::kQ5_0, "Q5_0", 6, 8, 32, 22},
    {Type::kQ4_K, "Q4_K", 12, 15, 256, 144},
    {Type::kQ5_K, "Q5_K", 13, 17, 256, 176},
    {Type::kQ6_K, "Q6_K", 14, 18, 256, 210},
    {Type::kQ1_0, "Q1_0", 41, 40, 128, 18},
    {Type::kQ2_0, "Q2_0", 42, 41, 64, 18},
    {Type::kQ2_0_G128, "Q2_0_G128", 42, 41, 128, 34},
    {Type::kPQ2_0, "PQ2_0", 142, 141, 128, 34},
    {Type::kPTQ1_0, "PTQ1_0", 143, 143, 128, 28},
    {Type::kTQ1_0, "TQ1_0", 34, 36, 256, 54},
    {Type::kTQ2_0, "TQ2_0", 35, 37, 256, 66},
    {Type::kQ5_1, "Q5_1", 7, 9, 32, 24},
    {Type::kQ2_K, "Q2_K", 10, 10, 256, 84},
    {Type::kQ3_K, "Q3_K", 11, 12, 256, 110},
    {Type::kIQ4_NL, "IQ4_NL", 20, 25, 32, 18},
    {Type::kIQ4_XS, "IQ4_XS", 23, 30, 256, 136},
});
constexpr auto kRunnableCount = static_cast<size_t>(Type::kQ5_1);

}  // namespace

std::span<const TypeInfo> all_types() { return kTypes; }
std::span<const TypeInfo> runnable_types() { return all_types().first(kRunnableCount); }
const TypeInfo& info(Type type) { return kTypes.at(static_cast<size_t>(type)); }
bool is_runnable(Type type) { return static_cast<size_t>(type) < kRunnableCount; }
size_t encoded_bytes(Type type, size_t weights) { return weights / info(type).block_weights * info(type).block_bytes; }

}  // namespace shohin::gguf
