#pragma once

#include "harness/checkpoint/verify.h"

namespace shohin::checkpoint {

// The flags with which a user names the one right file. Either takes the catalogue's place.
struct Pin {
  std::string manifest;
  std::string sha256;

  bool given() const { return !manifest.empty() || !sha256.empty(); }
};

// What a file's hash should be, by the user's pin or else by the catalogue.
class Expectation {
 public:
  // Reads and checks the pin, so that a mistake in it shows before any hashing.
  explicit Expectation(Pin pin = {});

  bool is_pinned() const { return pin_.given(); }
  // The row verify. It is inconclusive for a file that the list does not know.
  results::Check verify(const Identity& identity) const;
  // The same beside other checks: an unknown file fails a pin, and is skipped without one, because most of a user's
  // own files are in no catalogue.
  results::Check admit(const Identity& identity) const;

 private:
  Pin pin_;
  std::vector<Entry> manifest_;
};

}  // namespace shohin::checkpoint
