#include <cmath>
#include <random>

#include "harness/soundness/weights.h"
#include "model/dequantize_row.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using results::Verdict;
using testing::HasSubstr;

results::Check scanned(const FileBytes& bytes) {
  Progress silent;
  return soundness::check_weights(gguf::File("test.gguf", bytes), silent);
}

// A file with one tensor of bytes that are neither zero nor part of a non-finite number.
FileBytes file_with_tensor(const std::string& name, gguf::Type type, std::vector<size_t> shape) {
  gguf::Header header;
  header.tensors.push_back({name, std::move(shape), type});
  FileBytes bytes = header.serialize();
  bytes.resize(bytes.size() + header.data_bytes(), 0x11);
  return bytes;
}

TEST(WeightScan, FindsExactlyTheBytesThatMakeAWeightNonFinite) {
  constexpr size_t kColumns = 256;
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    const FileBytes sound = file_with_tensor("matrix", type.type, {kColumns, 32});
    size_t found = 0;
    for (size_t at = 0; at < type.block_bytes; at += 2) {
      FileBytes bytes = sound;
      const std::span<uint8_t> row = tensor_data(bytes, "matrix").last(gguf::encoded_bytes(type.type, kColumns));
      row[at] = row[at + 1] = 0xff;
      std::vector<float> weights(kColumns);
      dequantize_row(type.type, row.data(), weights);
      const bool is_finite = std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); });
      EXPECT_EQ(scanned(bytes).verdict, is_finite ? Verdict::kPass : Verdict::kFail) << type.name << ", byte " << at;
      found += is_finite ? 0 : 1;
    }
    EXPECT_GE(found, 1) << type.name;
  }
}

TEST(WeightScan, FindsAZeroedPageAnywhereInALargeTensor) {
  // Rows of 18,000 bytes, in a tensor that is read in two chunks of about 4 MiB.
  const FileBytes sound = file_with_tensor("token_embd.weight", gguf::Type::kF32, {4500, 240});
  std::mt19937 random(1);
  std::vector<size_t> starts = {0, (size_t{4} << 20) - 1, (size_t{4} << 20) - 2000, 240 * 18000 - 4096};
  while (starts.size() < 12) starts.push_back(random() % (240 * 18000 - 4096));
  for (const size_t start : starts) {
    FileBytes bytes = sound;
    std::ranges::fill(tensor_data(bytes, "token_embd.weight").subspan(start, 4096), 0);
    EXPECT_THAT(scanned(bytes).reason, HasSubstr("4096 bytes in a row are zero")) << start;
  }
}

TEST(WeightScan, AllowsAFewDeadRowsAndNoMore) {
  const auto with_zero_rows = [](const std::string& name, size_t count, size_t step) {
    FileBytes bytes = file_with_tensor(name, gguf::Type::kQ1_0, {5120, 1000});
    for (size_t i = 0; i < count; ++i) std::ranges::fill(tensor_data(bytes, name).subspan(i * step * 720, 720), 0);
    return scanned(bytes);
  };
  EXPECT_THAT(with_zero_rows("matrix", 16, 1).coverage, HasSubstr("16 rows are zero"));
  EXPECT_EQ(with_zero_rows("matrix", 17, 1).verdict, Verdict::kFail);
  EXPECT_EQ(with_zero_rows("matrix", 50, 3).verdict, Verdict::kPass);
  EXPECT_EQ(with_zero_rows("matrix", 51, 3).reason, "matrix: 51 of its 1000 rows are zero");
  EXPECT_EQ(with_zero_rows("output.weight", 50, 1).verdict, Verdict::kPass);
  EXPECT_EQ(with_zero_rows("output.weight", 200, 1).verdict, Verdict::kFail);
}

TEST(WeightScan, AllowsAZeroBiasButNoZeroNorm) {
  for (const auto& [name, verdict] : {std::pair("ssm_dt.bias", Verdict::kPass), {"attn_norm.weight", Verdict::kFail}}) {
    FileBytes bytes = file_with_tensor(name, gguf::Type::kF32, {5120});
    std::ranges::fill(tensor_data(bytes, name), 0);
    EXPECT_EQ(scanned(bytes).verdict, verdict) << name;
    EXPECT_EQ(soundness::check_weights_briefly(gguf::File("test.gguf", bytes)).verdict, verdict) << name;
  }
}

TEST(WeightScan, PassesTheBuiltInModelsAndEverySmallSyntheticOne) {
  for (const char* name : {"mame-Q1_0.gguf", "mame2-PTQ1_0.gguf"})
    EXPECT_EQ(scanned(builtin(name)).verdict, Verdict::kPass);
  for (const synth::Shape& shape : synth::shapes()) {
    if (!shape.name.starts_with("tiny")) continue;
    const bool with_mtp = shape.architecture == "qwen35";
    const results::Check check =
        scanned(generate(synth::make_blueprint({.shape = shape, .outliers = true, .mtp = with_mtp})));
    EXPECT_EQ(check.verdict, Verdict::kPass) << shape.name << ": " << check.reason;
  }
}

}  // namespace
}  // namespace shohin::test
