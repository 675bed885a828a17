#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/common/progress.h"
#include "harness/sensors/meter.h"
#include "results/run.h"
#include "runtime/plan.h"

namespace shohin::speed {

struct Options {
  static constexpr size_t kMaxRepeats = 1000;

  // Each prompt and each generation length is a test at each depth. A length of 0 is no test.
  std::vector<size_t> prompts = {512};
  std::vector<size_t> generations = {128};
  std::vector<size_t> depths = {0};
  size_t repeats = 5;
  // Each generation length is a test at each of these numbers of sequences, which step together.
  std::vector<size_t> sequences = {1};
  // Batch sizes at which to time verification. All tokens but the first are draft tokens.
  std::vector<size_t> verified;
  bool profile = false;
  // If set, each length is halved until the test's repeats are expected to fit in this time. Its name shows the new
  // length.
  std::optional<double> seconds_per_test;
};

// As llama-bench defines it: random tokens, no sampling, and either a prompt or a generation.
struct Test {
  size_t prompt = 0;
  size_t generation = 0;
  size_t depth = 0;
  size_t sequences = 1;
  bool verifies = false;  // If set, the prompt is one token followed by draft tokens.
  std::vector<double> seconds;
  std::vector<Meter::Reading> readings;  // One per entry of `seconds`.
  std::optional<Profile> profile;        // Taken in one extra repeat.

  std::string name() const;
  std::vector<double> rates() const;
};

// One greedy request from text, with the first prompt and generation length.
struct RequestTiming {
  size_t prompt = 0;
  size_t generation = 0;
  std::vector<double> first_token_seconds;  // Includes tokenization, prefill and picking the first token.
  std::vector<double> later_token_rates;
};

struct DeviceTraffic {
  Place place = Place::kCpu;
  std::vector<double> read_rates;  // Bytes per second.
};

struct Measurements {
  Plan plan;
  std::vector<Test> tests;
  RequestTiming request;
  std::vector<DeviceTraffic> devices;
  std::optional<double> idle_watts;
  size_t dispatches_per_token = 0;  // Both are 0 if no generation was timed.
  size_t allocations_per_token = 0;
  double load_seconds = 0;
  size_t peak_resident = 0;
};

// The plan whose context holds the longest test.
Plan plan_for(const Model& model, EngineOptions engine_options, const Options& options);
// `text` is the prompt of the timed request, repeated or cut to length.
Measurements measure(const Model& model, const Plan& plan, const Options& options, std::string_view text,
                     Progress& progress);

// The bytes that one decode step moves on a device: the weights, the recurrent state (read and written), and the KV
// cache of `context` tokens.
size_t bytes_per_token(const Model& model, const Plan& plan, Place place, size_t context);

// The share of the measured read bandwidth that decoding one sequence used, or 0 if that was not timed.
double bandwidth_share(const Model& model, const Measurements& measurements);
// The speed of a smaller model, which may sit in the last-level cache, says little about a real one's.
constexpr size_t kMaxCachedModelBytes = 200'000'000;
inline bool may_fit_in_cache(const Plan& plan) {
  return plan.cpu_memory.weights + plan.gpu_memory.weights < kMaxCachedModelBytes;
}

// Returns the profile.* row of a test, which must have a profile.
results::Check profile_check(const Test& test);
// A table for each test that has a profile.
std::string describe_profiles(const Measurements& measurements);

// One check for each row of the table. They pass by having been measured: speeds are recorded, not judged.
std::vector<results::Check> to_checks(const Model& model, const Measurements& measurements);

}  // namespace shohin::speed
