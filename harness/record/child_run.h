#pragma once

#include "harness/common/progress.h"
#include "platform/process.h"
#include "results/run.h"

namespace shohin {

// The run that a shohin process printed with --json. Empty if there is none, if the process did not then exit, or if
// its exit code contradicts a pass.
std::optional<results::Run> run_printed_by(Process& child);
// Shows the child's latest progress line, if nothing has been shown for a while.
void relay_progress(const Process& child, std::string_view name, Progress& progress);

}  // namespace shohin
