#include "harness/checkpoint/expectation.h"

#include "harness/checkpoint/digest.h"
#include "harness/checkpoint/manifest.h"
#include "platform/strings.h"

namespace shohin::checkpoint {

Expectation::Expectation(Pin pin) : pin_(std::move(pin)) {
  if (!pin_.manifest.empty()) {
    manifest_ = parse_manifest(read_file(pin_.manifest, kMaxManifestBytes), pin_.manifest);
  } else if (!pin_.sha256.empty()) {
    pin_.sha256 = lowercase(trim(pin_.sha256));
    if (!is_hex(pin_.sha256, 64)) fail("--sha256 is {}, not 64 hexadecimal digits", pin_.sha256);
  }
}

results::Check Expectation::verify(const Identity& identity) const {
  if (!pin_.manifest.empty()) return checkpoint::verify(identity, manifest_, pin_.manifest);
  if (!pin_.sha256.empty()) {
    const Entry entry{.file = identity.file, .sha256 = pin_.sha256};
    return checkpoint::verify(identity, {&entry, 1}, "--sha256");
  }
  results::Check check = checkpoint::verify(identity, catalogue(), "the catalogue");
  if (check.verdict != results::Verdict::kPass) check.reason += "; to pin it, give --sha256 or --manifest";
  return check;
}

results::Check Expectation::admit(const Identity& identity) const {
  results::Check check = verify(identity);
  if (check.verdict == results::Verdict::kInconclusive)
    check.verdict = is_pinned() ? results::Verdict::kFail : results::Verdict::kSkipped;
  return check;
}

}  // namespace shohin::checkpoint
