#pragma once

#include <future>

#include "harness/checkpoint/expectation.h"
#include "server/protocol/parsed_request.h"

namespace shohin::cli {

// The hash of the file that a server runs, and the verdict on it. The file outlives this.
class ServedIdentity {
 public:
  ServedIdentity(const gguf::File& file, checkpoint::Expectation expectation)
      : file_(file), expectation_(std::move(expectation)) {}
  ServedIdentity(const ServedIdentity&) = delete;
  ServedIdentity& operator=(const ServedIdentity&) = delete;
  ~ServedIdentity() { stopping_ = true; }

  // If the user pinned a file, hashes this one now. Gives the reason if it is another.
  std::optional<std::string> refusal(Progress& progress);
  // Otherwise hashes it without holding up the start, and logs a warning if the catalogue has another hash for its
  // name.
  void hash_in_background();
  // Any thread may ask.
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
