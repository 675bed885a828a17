#pragma once

#include "harness/lab/suite_file.h"
#include "harness/record/recorder.h"

namespace shohin::lab {

// Runs the entries one at a time. Each stores a run of its own, and is one check of the run that this returns.
// It resumes an unfinished run of the same suite on this machine, unless `restart` is set.
results::Run run(const SuiteFile& suite, bool restart, const RunDestination& destination, Progress& progress);

}  // namespace shohin::lab
