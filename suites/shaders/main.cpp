// Runs each shader alone on seeded random input, and checks its output or times it.
#include <gtest/gtest.h>

#include <list>
#include <regex>
#include <set>
#include <thread>

#include "platform/files.h"
#include "suites/shaders/cases.h"

namespace shohin {
Bytes embedded_shader(std::string_view name);
}

namespace shohin::shader_test {
namespace {

constexpr const char* kUsage = R"(usage: shader_tests [--device N] [--full] [GoogleTest's flags]
       shader_tests [--device N] --time [REGEX]
  --device N  The index that `shohin devices` shows. The default is the first hardware device, or else a software one.
  --full      Run every combination of weight type, epilogue and tile config. This is the default on hardware.
  --time      Time the cases whose names match REGEX, and check nothing. The default, "27b", takes the 27B's shapes.
)";
// CTest reports this exit code as a skipped test.
constexpr int kSkipped = 77;

constexpr std::array kCaseLists = {matmul_cases,   prepare_cases, attention_cases,
                                   deltanet_cases, logits_cases,  utility_cases};

// Whether the engine can use a shader on this device. A shader that is not named here runs everywhere.
bool can_run(std::string_view shader, const std::list<Rig>& rigs) {
  const vulkan::DeviceInfo& device = rigs.front().target().device;
  if (shader == "gemv_narrow" || shader == "narrow_probe")
    return std::ranges::any_of(rigs, [](const Rig& rig) { return rig.features().narrow_matrices; });
  if (shader.ends_with("_coopmat") || shader == "fragment_probe") return device.matrix_side > 0;
  if (shader.starts_with("deltanet_")) return device.subgroup > 0 && tiers_of(device).size() > 1;
  return shader != "matmul_int8" || device.integer_dot;
}

struct Flags {
  std::optional<size_t> device;
  bool full = false;
  std::optional<std::string> time;
};

Flags parse_flags(const std::vector<std::string>& words) {
  Flags flags;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size() && !words[i + 1].starts_with("--");
    if (words[i] == "--full") {
      flags.full = true;
    } else if (words[i] == "--time") {
      flags.time = has_value ? words[++i] : "27b";
    } else if (words[i] == "--device" && has_value && parse_unsigned(words[i + 1])) {
      flags.device = parse_unsigned(words[++i]);
    } else {
      fail("cannot use the argument {}\n{}", words[i], kUsage);
    }
  }
  return flags;
}

// A case with the rig that it runs on.
struct PlacedCase {
  Rig* rig;
  Case test;

  std::string suite() const { return fmt::format("vulkan_{}", rig->target().kernels()); }
  std::string name() const { return suite() + "." + test.name; }
  void run(Rig::Mode mode) const {
    rig->start_case(name(), mode);
    test.body(*rig);
  }
  Call dispatches() const {
    run(Rig::Mode::kList);
    return rig->take_listed();
  }
};

std::vector<PlacedCase> cases_for(std::list<Rig>& rigs, Selection selection) {
  std::vector<PlacedCase> all;
  for (Rig& rig : rigs) {
    for (const auto list : kCaseLists) {
      for (Case& test : list(rig, selection)) all.push_back({&rig, std::move(test)});
    }
  }
  return all;
}

// A GPU's driver takes far longer to compile a kernel than to run it, so all cores compile them in advance.
void compile_ahead(const std::vector<PlacedCase>& cases) {
  std::map<Rig*, Call> dispatches;
  for (const PlacedCase& placed : cases) {
    if (!placed.rig->target().device.software)
      std::ranges::move(placed.dispatches(), std::back_inserter(dispatches[placed.rig]));
  }
  for (const auto& [rig, own] : dispatches) rig->compile(own);
}

// The ids of the specialization constants that a shader declares: its instructions "OpDecorate target SpecId id".
std::set<uint32_t> declared_constants(std::string_view shader) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kOpDecorate = 71;
  constexpr uint32_t kSpecId = 1;
  const Bytes code = embedded_shader(std::string(shader) + ".spv");
  const auto word = [&code](size_t index) { return load_unaligned<uint32_t>(&code[4 * index]); };
  std::set<uint32_t> ids;
  for (size_t at = kHeaderWords; 4 * at < code.size(); at += word(at) >> 16) {
    if ((word(at) & 0xffff) == kOpDecorate && word(at + 2) == kSpecId) ids.insert(word(at + 3));
  }
  return ids;
}

// This lists the cases' dispatches without running them, so it sees the other shard's too. A constant that the host
// forgot would silently keep its default.
void check_coverage(const std::list<Rig>& rigs, const std::vector<PlacedCase>& cases) {
  std::set<std::string_view> used;
  std::set<std::pair<std::string_view, uint32_t>> unset;
  for (const PlacedCase& placed : cases) {
    for (const Dispatch& dispatch : placed.dispatches()) {
      used.insert(dispatch.kernel.shader);
      for (const uint32_t id : declared_constants(dispatch.kernel.shader)) {
        if (!dispatch.kernel.constants.contains(id)) unset.emplace(dispatch.kernel.shader, id);
      }
    }
  }
  for (const std::string_view shader : split(SHOHIN_SHADERS, ",")) {
    if (can_run(shader, rigs)) {
      EXPECT_TRUE(used.contains(shader)) << "no case runs shaders/" << shader << ".comp";
    } else {
      fmt::print("{} is not tested, because this device cannot run it\n", shader);
    }
  }
  for (const auto& [shader, id] : unset) ADD_FAILURE() << "the host does not set constant " << id << " of " << shader;
}

class FunctionTest : public testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

const testing::TestInfo* add_test(const std::string& suite, const std::string& name,
                                  const std::function<void()>& body) {
  return testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                               [body] { return new FunctionTest(body); });
}

// GoogleTest has applied its filter and its sharding by the time it sets an environment up.
class CompileSelected : public testing::Environment {
 public:
  void add(const testing::TestInfo* info, const PlacedCase& placed) { all_.emplace_back(info, placed); }
  void SetUp() override {
    std::vector<PlacedCase> selected;
    for (const auto& [info, placed] : all_) {
      if (info->should_run()) selected.push_back(placed);
    }
    compile_ahead(selected);
  }

 private:
  std::vector<std::pair<const testing::TestInfo*, PlacedCase>> all_;
};

int run_tests(const std::list<Rig>& rigs, const std::vector<PlacedCase>& cases) {
  auto* compiler = new CompileSelected;
  testing::AddGlobalTestEnvironment(compiler);
  for (const PlacedCase& placed : cases)
    compiler->add(add_test(placed.suite(), placed.test.name, [&placed] { placed.run(Rig::Mode::kCheck); }), placed);
  add_test("vulkan_coverage", "every_shader_has_a_case_and_all_its_constants", [&] { check_coverage(rigs, cases); });
  return RUN_ALL_TESTS();
}

int run_timings(std::list<Rig>& rigs, const std::string& pattern) {
  std::vector<PlacedCase> cases = cases_for(rigs, Selection::kTiming);
  std::ranges::move(cases_for(rigs, Selection::kFull), std::back_inserter(cases));
  const std::regex wanted(pattern);
  std::erase_if(cases, [&wanted](const PlacedCase& placed) { return !std::regex_search(placed.name(), wanted); });
  if (cases.empty()) fail("no case's name matches {}", pattern);
  compile_ahead(cases);
  for (const PlacedCase& placed : cases) placed.run(Rig::Mode::kTime);
  return 0;
}

int run_with(const Flags& flags) {
  vulkan::DeviceList list = vulkan::list_devices();
  std::string reason = list.empty_because;
  std::erase_if(list.devices, [&](const vulkan::DeviceInfo& device) {
    if (!device.unusable_because.empty())
      reason = fmt::format("{} is unusable: {}", device.name, device.unusable_because);
    return !device.unusable_because.empty() || flags.device.value_or(device.index) != device.index;
  });
  if (list.devices.empty()) {
    if (flags.device) fail("there is no usable Vulkan device {}", *flags.device);
    if (!environment("SHOHIN_REQUIRE_VULKAN").empty()) fail("SHOHIN_REQUIRE_VULKAN is set, but {}", reason);
    fmt::print("Skipped, because {}\n", reason);
    return kSkipped;
  }
  const vulkan::DeviceInfo& device = *std::ranges::min_element(list.devices, {}, &vulkan::DeviceInfo::software);
  fmt::print("{} ({})\n", device.name, device.driver);
  ThreadPool pool(device.software ? 1 : std::max(1U, std::thread::hardware_concurrency()));
  std::list<Rig> rigs;
  for (const Tier tier : tiers_of(device)) rigs.emplace_back(vulkan::Target{device, tier}, pool);
  if (flags.time) return run_timings(rigs, *flags.time);
  return run_tests(rigs, cases_for(rigs, flags.full || !device.software ? Selection::kFull : Selection::kSample));
}

}  // namespace
}  // namespace shohin::shader_test

int main(int argc, char** argv) {
  try {
    testing::InitGoogleTest(&argc, argv);
    if (argc == 2 && std::string_view(argv[1]) == "--help") return std::puts(shohin::shader_test::kUsage) < 0 ? 1 : 0;
    return shohin::shader_test::run_with(shohin::shader_test::parse_flags({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "shader_tests: %s\n", error.what());
    return 1;
  }
}
