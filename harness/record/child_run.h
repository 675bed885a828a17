#pragma once

#include "harness/common/progress.h"
#include "platform/process.h"
#include "results/run.h"

namespace shohin {

// The run that a shohin process printed with --json. Empty if it ended without one.
std::optional<results::Run> run_printed_by(const Process& child);
// Shows what it is doing, if nothing has been shown for a while.
void relay_progress(const Process& child, std::string_view name, Progress& progress);

}  // namespace shohin
