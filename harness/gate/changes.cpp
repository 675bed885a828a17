#include "harness/gate/changes.h"

#include "results/words.h"

namespace shohin::gate {
namespace {

constexpr size_t kShownHashDigits = 12;

}  // namespace

std::string describe_changes(const results::Conditions& baseline, const results::Conditions& candidate) {
  const std::initializer_list<std::pair<const char*, const char*>> labels = {{"runtime.name", "engine"},
                                                                             {"shohin.commit", "commit"},
                                                                             {"shohin.compiler", "compiler"},
                                                                             {"model.name", "file"},
                                                                             {"model.sha256", "SHA-256"},
                                                                             {"model.type", "weight type"},
                                                                             {"engine.placement", "placement"},
                                                                             {"engine.cpu_kernels", "CPU kernels"},
                                                                             {"engine.gpu_kernels", "GPU kernels"},
                                                                             {"engine.gpu_tuning", "GPU tuning"},
                                                                             {"engine.threads", "threads"},
                                                                             {"engine.batch", "batch size"},
                                                                             {"engine.kv_type", "KV cache"},
                                                                             {"machine.cpu", "CPU"},
                                                                             {"gpu.name", "GPU"},
                                                                             {"gpu.driver", "GPU driver"},
                                                                             {"power.mode", "power mode"}};
  std::vector<std::string> changes;
  for (const auto& [name, label] : labels) {
    const std::string before = results::known(baseline, name);
    const std::string after = results::known(candidate, name);
    if (before.empty() || after.empty() || before == after) continue;
    const size_t length = std::string_view(name) == "model.sha256" ? kShownHashDigits : std::string::npos;
    changes.push_back(fmt::format("{} {} -> {}", label, before.substr(0, length), after.substr(0, length)));
  }
  return changes.empty() ? "nothing that both sides report" : fmt::format("{}", fmt::join(changes, "; "));
}

results::Check judge_model(const std::string& baseline_sha256, const std::string& candidate_sha256) {
  if (baseline_sha256.empty() || candidate_sha256.empty()) {
    return {"gate.model", results::Verdict::kSkipped,
            fmt::format("the hash of the {}'s file is not known", candidate_sha256.empty() ? "candidate" : "baseline")};
  }
  if (baseline_sha256 == candidate_sha256) return {"gate.model", results::Verdict::kPass, "the file is the baseline's"};
  return {"gate.model", results::Verdict::kFail,
          fmt::format("the file has changed: its SHA-256 starts with {}, and the baseline's with {}",
                      candidate_sha256.substr(0, kShownHashDigits), baseline_sha256.substr(0, kShownHashDigits))};
}

}  // namespace shohin::gate
