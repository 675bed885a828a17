#include "harness/cli/served_identity.h"

#include "harness/checkpoint/digest.h"
#include "harness/record/conditions.h"
#include "results/table.h"
#include "server/log.h"

namespace shohin::cli {

results::Check ServedIdentity::hash(Progress& progress, const std::function<void(Bytes)>& after_piece) {
  const checkpoint::Identity identity{std::filesystem::path(file_.name()).filename(), file_.bytes().size(),
                                      checkpoint::sha256_of_file(file_, progress, after_piece)};
  results::Check check = expectation_.verify(identity);
  const std::scoped_lock lock(mutex_);
  identity_ = {std::string(name_of(check.verdict)), check.reason, file_conditions(identity)};
  return check;
}

std::optional<std::string> ServedIdentity::refusal(Progress& progress) {
  if (!expectation_.is_pinned()) return std::nullopt;
  progress.say("hashing " + file_.name());
  const results::Check check = hash(progress, {});
  if (check.verdict == results::Verdict::kPass) return std::nullopt;
  return fmt::format("{} is not the pinned file: {} (it has {})", file_.name(), check.reason, check.coverage);
}

void ServedIdentity::hash_in_background() {
  if (expectation_.is_pinned()) return;
  hashing_ = std::async(std::launch::async, [this] {
    try {
      Progress silent;
      const results::Check check = hash(silent, [this](Bytes piece) {
        if (stopping_) fail("the server is stopping");
        file_.release(piece);
      });
      if (check.verdict == results::Verdict::kFail)
        server::log::warning(results::printable(fmt::format("{} may be damaged: {}", file_.name(), check.reason)));
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      identity_ = {"inconclusive", fmt::format("the file could not be hashed: {}", error.what())};
    }
  });
  // Wait briefly, so that a small file's hash is known before the first request.
  hashing_.wait_for(std::chrono::milliseconds(50));
}

server::FileIdentity ServedIdentity::current() const {
  const std::scoped_lock lock(mutex_);
  return identity_;
}

}  // namespace shohin::cli
