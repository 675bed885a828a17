#pragma once

#include "harness/subject/subject.h"

namespace shohin::tools {

// For a model that chose to call no tool in any trial, which leaves open whether the server could deliver a call. This
// forces one with tool_choice, and checks that the tool's description reached the prompt. The row is tools.protocol.
results::Check check_forced_call(const Subject& subject, const std::function<bool()>& give_up);

}  // namespace shohin::tools
