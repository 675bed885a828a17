#pragma once

#include "harness/checkpoint/expectation.h"
#include "harness/gate/answers.h"
#include "harness/gate/side.h"
#include "harness/record/recorder.h"
#include "results/intervals.h"

namespace shohin::gate {

struct Options {
  std::string baseline;   // A program or a URL. If empty, this machine's stored history.
  std::string candidate;  // If empty, this program.
  std::string model;      // If empty, Mame is checked and a synthetic model is timed.
  checkpoint::Pin pin;
  Workload workload;
  std::optional<double> budget;
  size_t max_pairs = results::kDefaultMaxPairs;
  double max_kl = kDefaultMaxKl;
  std::string accept;        // Why a change in counts or speed is intended.
  std::string accept_model;  // Why a change of the file or of its answers is intended.
  bool calibrate = false;
  bool allows_small_model = false;
  bool has_own_timeout = false;
};

results::Run run(const Options& options, const RunDestination& destination, Progress& progress);

}  // namespace shohin::gate
