#include "harness/synth/random_row.h"
#include "model/dequantize_row.h"
#include "model/fold.h"
#include "platform/strings.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using gguf::Type;

// Parses hexadecimal bytes with optional repeat counts, such as "00 38 55*14".
FileBytes from_hex(std::string_view text) {
  FileBytes bytes;
  for (const std::string_view item : split(text, " ")) {
    const size_t count = item.size() > 2 ? parse_unsigned(item.substr(3)).value() : 1;
    bytes.insert(bytes.end(), count, static_cast<uint8_t>(std::stoi(std::string(item.substr(0, 2)), nullptr, 16)));
  }
  return bytes;
}

std::vector<float> by_reference(Type type, const FileBytes& bytes) {
  const size_t count = bytes.size() / gguf::info(type).block_bytes * gguf::info(type).block_weights;
  const reference::Vector weights = reference::decode_tensor({"row", {count}, type, 0, bytes});
  return {weights.begin(), weights.end()};
}

void expect_block(Type type, std::string_view hex, const std::vector<float>& expected) {
  const FileBytes block = from_hex(hex);
  ASSERT_EQ(block.size(), gguf::info(type).block_bytes);
  std::vector<float> by_engine(expected.size());
  dequantize_row(type, block.data(), by_engine);
  EXPECT_EQ(by_engine, expected) << gguf::info(type).name;
  EXPECT_EQ(by_reference(type, block), expected) << gguf::info(type).name;
}

std::vector<float> weights(size_t count, float rest, const std::map<size_t, float>& named) {
  std::vector<float> all(count, rest);
  for (const auto& [index, value] : named) all[index] = value;
  return all;
}

TEST(Formats, WorkedExamples) {
  expect_block(Type::kQ1_0, "00 38 A5 01 00*14", weights(128, -0.5, {{0, .5}, {2, .5}, {5, .5}, {7, .5}, {8, .5}}));
  const std::map<size_t, float> two_bit = {{0, -.5}, {2, .5}, {3, 1}, {4, .5}, {5, -.5}, {7, .5}};
  expect_block(Type::kQ2_0, "00 38 E4 92 55*14", weights(64, 0, two_bit));
  expect_block(Type::kQ2_0_G128, "00 38 E4 92 55*30", weights(128, 0, two_bit));
  expect_block(Type::kTQ1_0, "BB 80*47 CE 7F*3 00 38",
               weights(256, 0, {{0, .5}, {32, -.5}, {96, .5}, {128, -.5}, {240, .5}, {248, -.5}, {252, .5}}));
  expect_block(Type::kTQ2_0, "92 55*63 00 38", weights(256, 0, {{0, .5}, {32, -.5}, {96, .5}}));
}

TEST(Formats, TheFirstBlockOfBonsai2InBothPackings) {
  std::vector<float> expected;
  for (const char sign : std::string_view("---++00000+0-+0+-0++--0++0+0-0-0+0--+-+0+0-++-000-0-0+-+-++-0++0"
                                          "-000-++-0++-+---++-+-0++-0-+-+00-000+-0-+--00-+--0+00+0+-+-++0--")) {
    expected.push_back(sign == '0' ? 0 : sign == '+' ? 0.0112762451171875F : -0.0112762451171875F);
  }
  expect_block(Type::kPTQ1_0, "17 27 3e e5 c1 5e 87 9f a3 84 ec 85 19 ce 66 d4 b1 d2 0c f2 18 91 d8 ca 13 ee c6 21",
               expected);
  expect_block(Type::kPQ2_0,
               "c6 21 80 56 65 98 a4 90 66 44 06 62 86 52 11 89 28 69 54 28 29 02 8a a4 84 58 54 12 42 21 64 99 88 06",
               expected);
}

TEST(Formats, EveryDequantizerMatchesTheReferenceOnArbitraryBytes) {
  constexpr size_t kWeights = 2048;
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    synth::Random random(3, type.name);
    FileBytes bytes(gguf::encoded_bytes(type.type, kWeights));
    for (int round = 0; round < 8; ++round) {
      for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.next());
      const std::vector<float> expected = by_reference(type.type, bytes);
      const auto expect_same = [&](const std::vector<float>& actual, std::string_view who) {
        for (size_t i = 0; i < kWeights; ++i) {
          // Where a random scale is infinite, the order of the operations decides between infinity and NaN.
          const bool same = std::isfinite(expected[i])
                                ? std::abs(actual[i] - expected[i]) <= 2e-7 * std::abs(expected[i])
                                : !std::isfinite(actual[i]);
          ASSERT_TRUE(same) << who << " " << type.name << " weight " << i << ": " << actual[i] << " for "
                            << expected[i];
        }
      };
      std::vector<float> actual(kWeights);
      dequantize_row(type.type, bytes.data(), actual);
      expect_same(actual, "dequantize_row");
      if (low_bit_format(type.type)) continue;
      for (const cpu::Kernels* tier : cpu::supported_tiers()) {
        tier->dequantize(type.type, bytes.data(), kWeights, actual.data());
        expect_same(actual, tier->name);
      }
    }
  }
}

TEST(Formats, RandomRowsHaveTheRequestedRmsAndNoBias) {
  for (const gguf::TypeInfo& type : gguf::runnable_types()) {
    synth::Random random(4, type.name);
    FileBytes bytes(gguf::encoded_bytes(type.type, 1 << 16));
    synth::write_random_row(type.type, 1 << 16, 0.02F, random, bytes.data());
    double sum = 0;
    double squares = 0;
    for (const double weight : by_reference(type.type, bytes)) {
      sum += weight;
      squares += weight * weight;
    }
    EXPECT_NEAR(std::sqrt(squares / (1 << 16)), 0.02, 0.001) << type.name;
    EXPECT_NEAR(sum / (1 << 16), 0, 0.0004) << type.name;
  }
}

TEST(Formats, Fp16RoundTripsAndRoundsToEven) {
  constexpr int kMagnitudeMask = 0x7fff;
  constexpr int kLargestFinite = 0x7bff;
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const auto fp16 = static_cast<uint16_t>(bits);
    if (!fp16_is_finite(fp16)) continue;
    ASSERT_EQ(float_to_fp16(fp16_to_float(fp16)), fp16);
    if ((fp16 & kMagnitudeMask) == kLargestFinite) continue;
    const float midway = (fp16_to_float(fp16) + fp16_to_float(static_cast<uint16_t>(fp16 + 1))) / 2;
    ASSERT_EQ(float_to_fp16(midway), fp16 + fp16 % 2);
  }
  EXPECT_EQ(fp16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(fp16_to_float(0x7bff), 65504);
  EXPECT_EQ(float_to_fp16(1e6F), 0x7c00);
  EXPECT_TRUE(std::isnan(fp16_to_float(float_to_fp16(NAN))));
}

}  // namespace
}  // namespace shohin::test
