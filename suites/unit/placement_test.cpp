#include <random>

#include "runtime/fastest_placement.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::HasSubstr;

// The tiny model's layers are DeltaNet, DeltaNet, DeltaNet and attention.
class Placements : public testing::Test {
 protected:
  // Returns one letter per sublayer: c for the CPU and g for the GPU.
  static std::string letters(const Placement& placement) {
    std::string text;
    for (size_t sublayer = 0; sublayer < 9; ++sublayer) text += name_of(placement[sublayer]).front();
    return text;
  }

  std::string placed(std::optional<size_t> layers, std::string_view rules, Place fallback = Place::kGpu) const {
    const Placement placement(loaded_.model, layers, rules, fallback);
    EXPECT_EQ(letters(Placement(loaded_.model, {}, placement.description(), Place::kCpu)), letters(placement))
        << placement.description();
    return letters(placement);
  }

  Loaded loaded_{generate(blueprint("tiny"))};
};

TEST_F(Placements, GpuLayersAreTheLastOnes) {
  EXPECT_EQ(placed(0, ""), "ccccccccc");
  EXPECT_EQ(placed(2, ""), "ccccggggc");
  EXPECT_EQ(placed(4, ""), "ggggggggc");
  EXPECT_EQ(placed(99, ""), "ggggggggg");
}

TEST_F(Placements, RulesApplyInOrderAndFeedForwardsFollowTheirMixers) {
  EXPECT_EQ(placed({}, "deltanet=cpu,attention=gpu"), "ccccccggc");
  EXPECT_EQ(placed({}, "0-1=gpu"), "ggggccccc");
  EXPECT_EQ(placed({}, "deltanet=cpu"), "ccccccggg");
  EXPECT_EQ(placed({}, "deltanet=cpu", Place::kCpu), "ccccccccc");
  EXPECT_EQ(placed({}, "ffn=gpu,0-3=cpu"), "cgcgcgcgc");
  EXPECT_EQ(placed({}, "all=gpu,1=cpu,blk.2.ffn=cpu"), "ggccgcggg");
  EXPECT_EQ(placed(1, "head=gpu"), "ccccccggg");
  EXPECT_EQ(placed({}, " DeltaNet = CPU; 2 - 3 = GPU, "), "ccccggggc");
}

TEST_F(Placements, ErrorsNameTheInvalidRule) {
  const auto refusal = [&](std::string_view rules) { return error_of([&] { placed({}, rules); }); };
  EXPECT_THAT(refusal("deltanet"), HasSubstr("'deltanet' is not a rule"));
  EXPECT_THAT(refusal("ffn=npu"), HasSubstr("'npu' in 'ffn=npu' is neither cpu nor gpu"));
  EXPECT_THAT(refusal("mlp=gpu"), HasSubstr("'mlp' is none of"));
  EXPECT_THAT(refusal("0-4=gpu"), HasSubstr("layers, 0-3"));
  EXPECT_THAT(refusal("3-1=gpu"), HasSubstr("not a range"));
}

TEST_F(Placements, UnavailableDevicesKernelsAndContextsAreErrors) {
  const auto refusal = [&](const EngineOptions& options) {
    return error_of([&] { make_plan(loaded_.model, options); });
  };
  EXPECT_THAT(refusal({.backend = EngineOptions::Backend::kCpu, .gpu_layers = 2}), HasSubstr("a GPU was asked for"));
  EXPECT_THAT(refusal({.device = "no such card"}), HasSubstr("a GPU was asked for"));
  EXPECT_THAT(refusal({.cpu_kernels = "mmx"}), HasSubstr("tier mmx does not run"));
  EXPECT_THAT(refusal({.context = 8193}), HasSubstr("the context is 8193; it must be from 1 to 8192"));
}

TEST_F(Placements, APlanThatCannotFitIsRefusedWithFigures) {
  Plan plan = make_plan(loaded_.model, on_cpu().options);
  plan.gpu = vulkan::Target{{.discrete = true, .free_bytes = 1'500'000'000}};
  plan.gpu_memory = {.weights = 1'000'000'000, .kv = 4096 * 250'000};
  EXPECT_EQ(error_of([&] { plan.require_memory(); }),
            "the plan needs 2.02 GB of GPU memory and 1.50 GB are free: a context of about 1808 fits (-c)");
  plan.gpu_memory.weights *= 2;
  EXPECT_THAT(error_of([&] { plan.require_memory(); }), HasSubstr("no context fits"));
}

TEST(FastestPlaces, MatchAnExhaustiveSearch) {
  constexpr size_t kSublayers = 9;
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&](size_t max_value) { return random() % max_value; };
    std::vector<SublayerCost> sublayers(kSublayers);
    for (SublayerCost& sublayer : sublayers)
      sublayer = {static_cast<double>(draw(50)), static_cast<double>(draw(30)), 1 + draw(40)};
    const auto round_trip = static_cast<double>(draw(20));
    const size_t room = draw(200);
    const auto seconds_of = [&](const std::function<bool(size_t)>& on_gpu) {
      double seconds = 0;
      size_t bytes = 0;
      for (size_t i = 0; i < kSublayers; ++i) {
        seconds +=
            on_gpu(i) ? sublayers[i].gpu_seconds + (i > 0 && on_gpu(i - 1) ? 0 : round_trip) : sublayers[i].cpu_seconds;
        bytes += on_gpu(i) ? sublayers[i].gpu_bytes : 0;
      }
      return bytes <= room ? seconds : 1e9;
    };
    double best = 1e9;
    for (size_t bits = 0; bits < (size_t{1} << kSublayers); ++bits)
      best = std::min(best, seconds_of([bits](size_t i) { return ((bits >> i) & 1) != 0; }));
    const std::vector<Place> places = fastest_places(sublayers, round_trip, room);
    EXPECT_EQ(seconds_of([&](size_t i) { return places.at(i) == Place::kGpu; }), best) << "seed " << seed;
  }
}

TEST(Plans, ReportWhenRepackingEnlargesTheWeights) {
  for (const auto& [type, grows] : {std::pair(gguf::Type::kPTQ1_0, true), std::pair(gguf::Type::kPQ2_0, false)}) {
    const Loaded loaded(generate(blueprint("tiny-2", type)));
    EXPECT_EQ(make_plan(loaded.model, on_cpu().options).describe().find("more than in the file") != std::string::npos,
              grows);
  }
}

}  // namespace
}  // namespace shohin::test
