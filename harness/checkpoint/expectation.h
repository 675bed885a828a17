#pragma once

#include "harness/checkpoint/verify.h"

namespace shohin::checkpoint {

// --manifest and --sha256, with which the user states the expected file. Either one replaces the catalogue.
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
  // Returns the `verify` check. It is inconclusive for a file that is not listed.
  results::Check verify(const Identity& identity) const;
  // Like verify(), for a run that has other checks too. An unlisted file fails if the user gave a pin. Otherwise the
  // check is skipped, because most of a user's own files are in no catalogue.
  results::Check admit(const Identity& identity) const;

 private:
  Pin pin_;
  std::vector<Entry> manifest_;
};

}  // namespace shohin::checkpoint
