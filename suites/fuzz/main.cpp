// usage: fuzz TARGET CORPUS [FLAG...]    adds the seeds to that folder, and fuzzes with libFuzzer's flags
//        fuzz TARGET FILE...             runs those inputs
//        fuzz                            lists the targets
#include <fstream>
#include <map>

#include "platform/fail.h"
#include "platform/files.h"
#include "suites/fuzz/json_mutator.h"

namespace shohin::fuzz {
namespace {

const std::map<std::string_view, Target (*)()> kTargets = {
    {"gguf", gguf_target},   {"import", import_target},       {"lab", lab_target},     {"manifest", manifest_target},
    {"model", model_target}, {"placement", placement_target}, {"reply", reply_target}, {"request", request_target},
    {"sse", sse_target},     {"template", template_target}};

Target chosen;

void choose(std::string_view name, const std::filesystem::path& corpus) {
  chosen = kTargets.at(name)();
  if (!std::filesystem::is_directory(corpus)) return;
  for (size_t i = 0; i < chosen.seeds.size(); ++i) {
    // A seed that is rejected would leave all the code after the rejection untested.
    require(!is_refused([&] { chosen.run(chosen.seeds[i]); }), fmt::format("seed {} is accepted", i));
    std::ofstream(corpus / fmt::format("seed-{}", i), std::ios::binary) << chosen.seeds[i];
  }
}

}  // namespace
}  // namespace shohin::fuzz

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_bytes);

int LLVMFuzzerInitialize(int* count, char*** words) {
  using namespace shohin::fuzz;
  if (*count < 3 || !kTargets.contains((*words)[1])) {
    for (const auto& target : kTargets) fmt::print("{}\n", target.first);
    std::exit(*count == 1 ? 0 : 2);
  }
  choose((*words)[1], (*words)[2]);
  (*words)[1] = (*words)[0];
  ++*words;
  --*count;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  shohin::fuzz::is_refused([&] { shohin::fuzz::chosen.run(shohin::as_text({data, size})); });
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_bytes, unsigned seed) {
  static const shohin::fuzz::JsonMutator mutator(shohin::fuzz::chosen.seeds);
  const std::string changed = seed % 4 != 0 ? mutator.mutate(shohin::as_text({data, size}), seed) : "";
  if (changed.empty() || changed.size() > max_bytes) return LLVMFuzzerMutate(data, size, max_bytes);
  std::ranges::copy(changed, data);
  return changed.size();
}
}
// NOLINTEND(readability-identifier-naming)
