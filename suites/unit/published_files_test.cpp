// The published models are too large for a test, so sparse files with the same headers and sizes stand in for them.
// Their weights are all zero.
#include <bit>
#include <nlohmann/json.hpp>

#include "cpu/matmul.h"
#include "harness/checkpoint/catalogue.h"
#include "harness/speed/bench.h"
#include "reference/linear.h"
#include "reference/sublayer.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using gguf::Type;

class PublishedFiles : public testing::Test {
 protected:
  Model load(const gguf::Header& header) const {
    const auto path = folder_ / "sparse.gguf";
    const FileBytes start = header.serialize();
    std::filesystem::remove(path);
    FileHandle(path, FileHandle::Mode::kReplace).write(start);
    std::filesystem::resize_file(path, start.size() + header.data_bytes());
    return Model(std::make_shared<gguf::File>(path));
  }

  TemporaryFolder folder_;
};

struct Published {
  const char* file;
  const char* shape;
  Type type;
  size_t tensors;
  size_t data_start;   // The offset of the tensor data, or 0 where it is not known.
  size_t token_bytes;  // The bytes of weights that are read per token, or 0 where it is not known.
  bool mtp = false;
};

TEST_F(PublishedFiles, EveryShapeAndPackingLoadsAndExplainsThePublishedSize) {
  // Where the header's length is not known, the packings of one model must at least agree on it.
  std::map<std::string, size_t> header_bytes;
  for (const Published& published : std::initializer_list<Published>{
           {"Bonsai-27B-Q1_0", "27b", Type::kQ1_0, 851, 10992704, 3613670096},
           {"Bonsai-27B-F16", "27b", Type::kF16, 851, 10992704, 0},
           {"Ternary-Bonsai-27B-Q2_0", "27b", Type::kQ2_0_G128, 851, 10992704, 6816415056},
           {"Ternary-Bonsai-27B-PQ2_0", "27b", Type::kPQ2_0, 851, 10992704, 6816415056},
           {"Ternary-Bonsai-27B-Q2_g64", "27b", Type::kQ2_0, 851, 10992704, 7216758176},
           {"Ternary-Bonsai-2-27B-PQ2_0", "2-27b", Type::kPQ2_0, 851, 11120992, 6857334096},
           {"Ternary-Bonsai-2-27B-PTQ1_0", "2-27b", Type::kPTQ1_0, 851, 11120992, 0},
           {"Ternary-Bonsai-2-27B-Q2_0", "2-27b", Type::kQ2_0, 851, 11120992, 7257308576},
           {"Ternary-Bonsai-2.5-27B-PQ2_0", "2.5-27b", Type::kPQ2_0, 851, 11120992, 6904520016},
           {"Ternary-Bonsai-2.5-27B-PTQ1_0-mtp", "2.5-27b", Type::kPTQ1_0, 866, 11121920, 0, true},
           {"Ternary-Bonsai-2.5-27B-Q2_0-mtp", "2.5-27b", Type::kQ2_0, 866, 11121920, 7304494496, true},
           {"Ternary-Bonsai-2-2B-PQ2_0", "2-2b", Type::kPQ2_0, 320, 0, 0},
           {"Ternary-Bonsai-2-2B-PTQ1_0", "2-2b", Type::kPTQ1_0, 320, 0, 0},
           {"Ternary-Bonsai-2-4B-PQ2_0", "2-4b", Type::kPQ2_0, 426, 0, 0},
           {"Ternary-Bonsai-2-4B-Q2_0", "2-4b", Type::kQ2_0, 426, 0, 0},
           {"Ternary-Bonsai-2-9B-PQ2_0", "2-9b", Type::kPQ2_0, 427, 0, 0},
           {"Ternary-Bonsai-2-9B-Q2_0", "2-9b", Type::kQ2_0, 427, 0, 0},
           {"Bonsai-1.7B-Q1_0", "1.7b", Type::kQ1_0, 310, 0, 242357440},
           {"Ternary-Bonsai-1.7B-Q2_0", "1.7b", Type::kQ2_0_G128, 310, 0, 457345728},
           {"Ternary-Bonsai-1.7B-Q2_0_g64", "1.7b", Type::kQ2_0, 310, 0, 484219264},
           {"Ternary-Bonsai-4B-PQ2_0", "4b", Type::kPQ2_0, 398, 0, 1069019504},
           {"Ternary-Bonsai-8B-Q2_0_g64", "8b", Type::kQ2_0, 399, 0, 2129453824},
           {"Bonsai-4B-Q1_0", "4b", Type::kQ1_0, 398, 0, 566320624},
           {"Ternary-Bonsai-4B-Q2_0_g64", "4b", Type::kQ2_0, 398, 0, 1131856864},
           {"Bonsai-8B-Q1_0", "8b", Type::kQ1_0, 399, 0, 1065343360},
           {"Ternary-Bonsai-8B-Q2_0", "8b", Type::kQ2_0_G128, 399, 0, 2011219328}}) {
    SCOPED_TRACE(published.file);
    const gguf::Header header =
        synth::make_blueprint(
            {.shape = synth::shape_named(published.shape), .type = published.type, .mtp = published.mtp})
            .header;
    const Model model = load(header);
    EXPECT_EQ(model.main_type(), published.type);
    EXPECT_EQ(model.file().tensors().size(), published.tensors);
    const std::string release =
        fmt::format("{} {}", published.shape, published.type == Type::kQ1_0 ? "1-bit" : "ternary");
    const size_t start = checkpoint::find_by_name(published.file)->bytes.value() - header.data_bytes();
    EXPECT_EQ(start,
              published.data_start != 0 ? published.data_start : header_bytes.emplace(release, start).first->second);
    EXPECT_LT(start, 11'200'000);

    const Plan plan = make_plan(model, on_cpu().options);
    if (model.config().num_layers == 64) {
      EXPECT_EQ(model.parameters(), 26895998464);
      EXPECT_EQ(
          speed::bytes_per_token(model, plan, Place::kCpu, 1) - speed::bytes_per_token(model, plan, Place::kCpu, 0),
          65536);
    }
    if (published.token_bytes == 0) continue;
    // The engine may read more than the published figure only because it pads the last tile of rows.
    const size_t weights = speed::bytes_per_token(model, plan, Place::kCpu, 0) - 2 * plan.cpu_memory.state;
    EXPECT_THAT(weights - published.token_bytes, testing::Lt(20000));
  }
}

TEST_F(PublishedFiles, TheSecondTensorOfThe27BHasThePublishedOffsetInBothLayouts) {
  for (const auto& [layout, offset] : {std::pair(Type::kQ2_0_G128, 337715200), std::pair(Type::kQ2_0, 357580800)}) {
    const Model model = load(blueprint("27b", layout).header);
    EXPECT_EQ(model.file().tensor("output_norm.weight").offset, offset);
    EXPECT_EQ(model.file().tensor("output.weight").type, layout);
  }
}

// A converter writes descriptive keys that the synthetic files lack, and does not mark the file as synthetic.
gguf::Header as_a_converter_writes(gguf::Header header) {
  EXPECT_EQ(header.values.erase(synth::kSyntheticKey), 1);
  header.values["general.type"] = std::string("model");
  header.values["general.size_label"] = std::string("some billions");
  header.values["general.tags"] = std::vector<std::string>{"first", "second"};
  header.values["general.sampling.top_k"] = uint32_t{30};
  header.values["general.sampling.temp"] = 0.5F;
  return header;
}

// Shapes a 0.8B model like a third party's Q4_K file of it, which has no Hadamard rotation.
gguf::Header third_party_header() {
  synth::Options options{.shape = synth::shape_named("2-2b"), .type = Type::kQ4_K};
  options.shape.hidden_size = 1024;
  options.shape.intermediate_size = 3584;
  options.shape.hadamard_block = 0;
  return synth::make_blueprint(options).header;
}

std::vector<float> sawtooth(size_t width) {
  std::vector<float> x(width);
  for (size_t i = 0; i < width; ++i) x[i] = static_cast<float>(7 * i % 13) - 6;
  return x;
}

// Multiplies each block of 1,024 values by the normalized Sylvester-Hadamard matrix, straight from its definition:
// H[i][j] = (-1)^popcount(i & j) / sqrt(1024).
std::vector<double> times_hadamard_matrix(const std::vector<double>& x) {
  constexpr size_t kBlock = 1024;
  std::vector<double> y(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const double* block = &x[i / kBlock * kBlock];
    for (size_t j = 0; j < kBlock; ++j) y[i] += (std::popcount(i & j) % 2 == 0 ? block[j] : -block[j]) / 32;
  }
  return y;
}

TEST_F(PublishedFiles, AConvertedRotatedFileLoads) {
  const Model model = load(as_a_converter_writes(blueprint("2-27b").header));
  EXPECT_EQ(model.hadamard().matrices.size(), 401);
  EXPECT_TRUE(model.sublayers().front().groups_heads);
  EXPECT_FALSE(model.sublayers().front().inputs.back().rotated);
}

TEST_F(PublishedFiles, AConvertedFileInAThirdPartysPackingLoads) {
  const Model model = load(as_a_converter_writes(third_party_header()));
  EXPECT_EQ(model.main_type(), Type::kQ4_K);
  EXPECT_EQ(model.file().tensors().size(), 320);
  EXPECT_THAT(model.hadamard().matrices, testing::IsEmpty());
}

TEST_F(PublishedFiles, TheRotationFollowsItsDefinitionAtEachWidthOfThe27B) {
  gguf::Header header = blueprint("2-27b").header;
  const auto signs = std::get<std::vector<int32_t>>(header.values["prism.hadamard.sign_values"]);
  const Model model = load(header);
  const reference::Hyperparameters h(model.file());
  // The file lists the signs of all widths one after another.
  size_t next_sign = 0;
  for (const size_t width : {5120, 6144, 17408}) {
    std::vector<float> x = sawtooth(width);
    std::vector<double> signed_x;
    signed_x.reserve(width);
    for (const float value : x) signed_x.push_back(double{value} * signs.at(next_sign++));
    const std::vector<double> expected = times_hadamard_matrix(signed_x);
    const auto by_reference = reference::hadamard(reference::times_signs({x.begin(), x.end()}, h), h.hadamard_block);
    EXPECT_LT(relative_error(by_reference, expected), 1e-12) << width;
    cpu::rotate(cpu::select_tier("auto"), model.hadamard(), model.hadamard().signs.at(width), x.data(), x.data());
    // The inputs are small integers, so even the engine's floats are exact.
    EXPECT_LT(relative_error(x, expected), 1e-12) << width;
  }
  EXPECT_EQ(next_sign, signs.size());
}

// Transcripts of the real headers are other people's files, so these tests run only where a copy lies beside the
// checkout.
class RealHeaders : public PublishedFiles {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(configs_)) GTEST_SKIP() << "there are no transcripts of real headers in " << configs_;
  }

  nlohmann::json read(const std::string& name) const {
    return nlohmann::json::parse(read_file(configs_ / name, 1 << 20));
  }

  // Replaces the synthetic keys with the real ones. A transcript has only the length of a long array, so those are
  // kept.
  static void take_keys(const nlohmann::json& real, gguf::Header& header) {
    const auto synthetic = std::exchange(header.values, {});
    for (const auto& [key, value] : real.at("metadata").items()) {
      gguf::Header::Entry& entry = header.values[key];
      if (value.is_object()) entry = synthetic.at(key);
      if (value.is_string()) entry = value.get<std::string>();
      if (value.is_boolean()) entry = value.get<bool>();
      if (value.is_number_integer()) entry = value.get<uint32_t>();
      if (value.is_number_float()) entry = value.get<float>();
      if (value.is_array() && value[0].is_string()) entry = value.get<std::vector<std::string>>();
      if (value.is_array() && value[0].is_number()) entry = value.get<std::vector<int32_t>>();
    }
  }

  gguf::Header bonsai_2() const {
    gguf::Header header = blueprint("2-27b").header;
    take_keys(read("bonsai-2-27b-pq2_0-header.json"), header);
    const nlohmann::json signs = read("bonsai-2-27b-hadamard-signs.json").at("signs");
    std::vector<int32_t> values;
    for (const char* width : {"5120", "6144", "17408"}) {
      const std::string hex = signs.at(width);
      for (size_t i = 0; i < 4 * hex.size(); ++i)
        values.push_back(2 * (std::stoi(hex.substr(i / 8 * 2, 2), nullptr, 16) >> i % 8 & 1) - 1);
    }
    header.values["prism.hadamard.sign_values"] = values;
    return header;
  }

  std::filesystem::path configs_ = source_path("../shared/data/configs");
};

TEST_F(RealHeaders, Bonsai2Loads) {
  const nlohmann::json real = read("bonsai-2-27b-pq2_0-header.json");
  const Model model = load(bonsai_2());
  EXPECT_EQ(model.file().values().size(), real.at("key_count"));
  EXPECT_EQ(model.hadamard().matrices.size(), 401);
  std::map<std::string, size_t> bytes;
  size_t table_bytes = 0;
  for (const gguf::Tensor& tensor : model.file().tensors()) {
    bytes[std::string(gguf::info(tensor.type).name)] += tensor.data.size();
    table_bytes += 24 + tensor.name.size() + 8 * tensor.shape.size();
  }
  for (const auto& [type, facts] : real.at("tensor_types").items()) EXPECT_EQ(bytes[type], facts.at("bytes")) << type;
  EXPECT_EQ(table_bytes + real.at("metadata_end").get<size_t>(), real.at("tensor_table_end"));
  EXPECT_TRUE(model.sublayers().front().groups_heads);
  EXPECT_FALSE(model.sublayers().front().inputs.back().rotated);
}

TEST_F(RealHeaders, Qwen35InAThirdPartysPackingLoads) {
  gguf::Header header = third_party_header();
  const nlohmann::json real = read("qwen3.5-0.8b-q4_k_m-header.json");
  take_keys(real, header);
  EXPECT_EQ(load(header).file().tensors().size(), real.at("tensor_count"));
}

TEST_F(RealHeaders, TheRotationGivesTheWorkedValues) {
  const Model model = load(bonsai_2());
  const reference::Hyperparameters h(model.file());
  const auto expect_values = [](const auto& y, std::array<double, 6> expected) {
    EXPECT_THAT((std::array<double, 6>{32 * y[0], 32 * y[1], 32 * y[2], 32 * y[3], 32 * y[1024], 32 * y.back()}),
                testing::Pointwise(testing::DoubleNear(1e-9), expected));
  };
  const auto expect_forward = [&](std::vector<float> x, std::array<double, 6> expected) {
    expect_values(reference::hadamard(reference::times_signs({x.begin(), x.end()}, h), h.hadamard_block), expected);
    cpu::rotate(cpu::select_tier("auto"), model.hadamard(), model.hadamard().signs.at(x.size()), x.data(), x.data());
    expect_values(x, expected);
  };
  expect_forward(sawtooth(5120), {5, -77, 61, 35, 105, -22});
  expect_forward(sawtooth(6144), {49, -165, 101, 63, -65, 2});
  expect_forward(sawtooth(17408), {23, -95, 11, -51, 57, 206});
  const std::vector<float> row = sawtooth(5120);
  expect_values(reference::times_signs(reference::hadamard({row.begin(), row.end()}, 1024), h), {5, 35, 5, 13, -7, 0});
}

}  // namespace
}  // namespace shohin::test
