#pragma once

#include <future>

#include "harness/checkpoint/expectation.h"
#include "server/protocol/parsed_request.h"

namespace shohin::cli {

// The hash of the served model file, and the verdict on it. The file must outlive this object.
class ServedIdentity {
 public:
  ServedIdentity(const gguf::File& file, checkpoint::Expectation expectation)
      : file_(file), expectation_(std::move(expectation)) {}
  ServedIdentity(const ServedIdentity&) = delete;
  ServedIdentity& operator=(const ServedIdentity&) = delete;
  ~ServedIdentity() { stopping_ = true; }

  // If the user pinned a hash, hashes the file now. Returns the reason for refusing it if it does not match.
  std::optional<std::string> refusal(Progress& progress);
  // If no hash is pinned, hashes the file on another thread, and logs a warning if the catalogue lists a different hash
  // for its name.
  void hash_in_background();
  // This is safe to call from any thread.
  server::FileIdentity current() const;

 private:
  results::Check hash(Progress& progress, const std::function<void(Bytes)>& after_piece);

  const gguf::File& file_;
  checkpoint::Expectation expectation_;
  mutable std::mutex mutex_;
  server::FileIdentity identity_;
  std::atomic<bool> stopping_ = false;
  std::future<void> hashing_;  // Last, because its destructor waits for the thread that uses the others.
};

}  // namespace shohin::cli
