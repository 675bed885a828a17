#pragma once

#include "harness/subject/subject.h"
#include "harness/tools/suite.h"

namespace shohin::tools {

enum class Outcome : uint8_t { kNotRun, kTimedOut, kTooLong, kPassed, kProtocolFault, kWrongChoice, kStarved };

// One case in one mode, from its first request to its last.
struct Trial {
  const Case* of = nullptr;
  bool stream = false;
  bool thinking = false;
  size_t max_tokens = 0;

  Outcome outcome = Outcome::kNotRun;
  bool made_call = false;  // Some reply had a well-formed call, whether or not it was the right one.
  std::string why;
  std::string transcript;  // Empty if the trial passed.

  std::string name() const;
  bool counts() const { return outcome >= Outcome::kPassed; }
  void run(const Subject& subject, const std::function<bool()>& give_up);
};

}  // namespace shohin::tools
