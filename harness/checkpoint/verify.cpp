#include "harness/checkpoint/verify.h"

#include "platform/strings.h"

namespace shohin::checkpoint {
namespace {

using results::Verdict;

std::pair<Verdict, std::string> judge_against(const Identity& identity, const Entry& entry, std::string_view source) {
  if (entry.bytes && *entry.bytes != identity.bytes) {
    return {Verdict::kFail,
            fmt::format("it has {} bytes, and {} gives {} for {}", identity.bytes, source, *entry.bytes, entry.file)};
  }
  if (entry.sha256 == identity.sha256) return {Verdict::kPass, fmt::format("matches {} in {}", entry.file, source)};
  if (entry.sha256.empty())
    return {Verdict::kInconclusive, fmt::format("unknown: {} has no hash for {}", source, entry.file)};
  const std::string mismatch =
      fmt::format("the SHA-256 is not {}, which {} gives for {}", entry.sha256, source, entry.file);
  if (!entry.corroborated) return {Verdict::kInconclusive, "unknown: " + mismatch + " on a single report"};
  return {Verdict::kFail, mismatch};
}

}  // namespace

results::Check verify(const Identity& identity, std::span<const Entry> entries, std::string_view source) {
  results::Check check{.name = "verify",
                       .verdict = Verdict::kInconclusive,
                       .reason = fmt::format("unknown: neither its name nor its hash is in {}", source),
                       .coverage = fmt::format("{} bytes, SHA-256 {}", identity.bytes, identity.sha256),
                       .samples = {{"size", identity.file, static_cast<double>(identity.bytes), "bytes"}}};
  const Entry* same_content = find_by_hash(entries, identity.sha256);
  bool named = false;
  for (const Entry& entry : entries) {
    // Every MLX pack is called model.safetensors, so that name says nothing about which one this should be.
    const bool generic = !entry.repo.empty() && !entry.file.ends_with(".gguf");
    if (generic || lowercase(entry.file) != lowercase(identity.file)) continue;
    named = true;
    std::tie(check.verdict, check.reason) = judge_against(identity, entry, source);
    if (check.verdict == Verdict::kPass) return check;
  }
  if (same_content == nullptr) return check;
  if (!named) {
    std::tie(check.verdict, check.reason) = judge_against(identity, *same_content, source);
  } else if (lowercase(same_content->file) != lowercase(identity.file)) {
    check.reason += fmt::format("; its content is that of {}", same_content->file);
  }
  return check;
}

}  // namespace shohin::checkpoint
