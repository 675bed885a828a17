// Turns a benchmark's measurements into rows with their samples.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/speed/bench.h"
#include "results/statistics.h"

namespace shohin::speed {
namespace {

using results::Check;

Check measured(const std::string& name, std::string reason, std::string coverage = {}) {
  return {"bench." + name, results::Verdict::kPass, std::move(reason), std::move(coverage)};
}

void add_samples(Check& check, const std::string& metric, const std::string& subject, std::span<const double> values,
                 const std::string& unit) {
  for (const double value : values) check.samples.push_back({metric, subject, value, unit});
}

void add_bytes(Check& check, const std::string& metric, std::string_view subject, size_t bytes) {
  check.samples.push_back({metric, std::string(subject), static_cast<double>(bytes), "bytes"});
}

bool is_single_decode(const Test& test) { return test.generation > 0 && test.sequences == 1; }

Check rate_check(const Test& test) {
  const std::vector<double> rates = test.rates();
  Check check = measured(test.name(), fmt::format("{:.2f} ± {:.2f} tokens/s, mean of {}", results::mean(rates),
                                                  results::standard_deviation(rates), rates.size()));
  add_samples(check,
              test.verifies     ? "verify"
              : test.prompt > 0 ? "pp"
                                : "tg",
              fmt::format("{} tokens at depth {}{}", test.prompt + test.generation, test.depth,
                          test.sequences > 1 ? fmt::format(" in each of {} sequences", test.sequences) : ""),
              rates, "tokens/s");
  for (size_t i = 0; i < test.readings.size(); ++i) check.samples[i].throttled = test.readings[i].throttled;
  return check;
}

// Energy is in the vendor's unit: watts / (3.6 * tokens/s) is mWh per token.
Check energy_check(const Test& decode, double idle_watts) {
  Check check = measured("energy", "");
  const std::vector<double> rates = decode.rates();
  for (size_t i = 0; i < rates.size(); ++i) {
    const auto& [watts, throttled] = decode.readings[i];
    check.samples.push_back({"power", decode.name(), watts.value_or(NAN), "W", {}, throttled});
    check.samples.push_back(
        {"energy", decode.name(), watts.value_or(NAN) / (3.6 * rates[i]), "mWh/token", {}, throttled});
    check.samples.push_back({"energy_over_idle",
                             decode.name(),
                             (watts.value_or(NAN) - idle_watts) / (3.6 * rates[i]),
                             "mWh/token",
                             {},
                             throttled});
  }
  check.reason = fmt::format("{:.3g} mWh per token, {:.3g} over idle", results::mean(check.values("energy")),
                             results::mean(check.values("energy_over_idle")));
  check.coverage = fmt::format("{:.1f} W in {}, and {:.1f} W before the run", results::mean(check.values("power")),
                               decode.name(), idle_watts);
  return check;
}

Check counts_check(const Model& model, const Measurements& measurements) {
  const size_t bytes = bytes_per_token(model, measurements.plan, Place::kCpu, 0) +
                       bytes_per_token(model, measurements.plan, Place::kGpu, 0);
  Check check = measured(
      "counts", fmt::format("{} dispatches, {} allocations and {} per token", measurements.dispatches_per_token,
                            measurements.allocations_per_token, format_bytes(bytes)));
  for (const auto& [metric, count] : {std::pair("dispatches", measurements.dispatches_per_token),
                                      {"allocations", measurements.allocations_per_token},
                                      {"bytes", bytes}}) {
    check.samples.push_back({metric, "a decode step", static_cast<double>(count), "a token"});
  }
  return check;
}

Check request_check(const RequestTiming& timing) {
  const std::string subject = fmt::format("{} prompt and {} generated tokens", timing.prompt, timing.generation);
  Check check = measured("request", fmt::format("TTFT {:.1f} ms", 1e3 * results::median(timing.first_token_seconds)),
                         fmt::format("median of {} cold requests of {}", timing.first_token_seconds.size(), subject));
  if (!timing.later_token_rates.empty())
    check.reason += fmt::format(", TPS {:.2f}", results::median(timing.later_token_rates));
  add_samples(check, "ttft", subject, timing.first_token_seconds, "s");
  add_samples(check, "tps", subject, timing.later_token_rates, "tokens/s");
  return check;
}

size_t bytes_moved(const Model& model, const Plan& plan, Place place, const Test& decode) {
  return bytes_per_token(model, plan, place, decode.depth + decode.generation / 2);
}

Check bandwidth_check(const Model& model, const Measurements& measurements) {
  const auto& tests = measurements.tests;
  const auto decode = std::ranges::find_if(tests, is_single_decode);
  Check check = measured("bandwidth", "");
  std::vector<std::string> parts;
  for (const DeviceTraffic& device : measurements.devices) {
    const std::string name(name_of(device.place));
    const double limit = results::largest(device.read_rates);
    add_samples(check, "read_bandwidth", name, device.read_rates, "bytes/s");
    parts.push_back(fmt::format("{} reads {:.1f} GB/s", name, limit / 1e9));
    if (decode == tests.end()) continue;
    const size_t bytes = bytes_moved(model, measurements.plan, device.place, *decode);
    add_bytes(check, "bytes_a_token", name, bytes);
    parts.back() += fmt::format(" and moves {} per token", format_bytes(bytes));
  }
  check.reason = fmt::format("{}", fmt::join(parts, "; "));
  if (decode == tests.end()) return check;
  check.coverage = check.reason;
  const double share = bandwidth_share(model, measurements);
  check.reason = share <= 1 ? fmt::format("{} uses {:.0f}% of the measured read bandwidth", decode->name(), 100 * share)
                 : may_fit_in_cache(measurements.plan)
                     ? fmt::format("no share: the model fits in the cache, so {} outruns the memory", decode->name())
                     : fmt::format(
                           "no share: {} outran every probe of the memory, so much of the model fits in the "
                           "cache, or other work slowed the probes",
                           decode->name());
  return check;
}

Check memory_check(const Measurements& measurements) {
  const Plan& plan = measurements.plan;
  Check check = measured("memory", fmt::format("peak {} resident", format_bytes(measurements.peak_resident)),
                         fmt::format("planned {} with a full context of {}; loaded in {:.2f} s",
                                     format_bytes(plan.total_memory()), plan.context, measurements.load_seconds));
  add_bytes(check, "peak_resident", "cpu", measurements.peak_resident);
  add_bytes(check, "planned", "cpu", plan.cpu_memory.total());
  if (plan.gpu) {
    check.reason += fmt::format(", {} planned on the GPU", format_bytes(plan.gpu_memory.total()));
    add_bytes(check, "planned", "gpu", plan.gpu_memory.total());
  }
  check.samples.push_back({"load_time", "engine", measurements.load_seconds, "s"});
  return check;
}

}  // namespace

// The devices run one after the other, so their shares add up to the share of this placement's bandwidth limit.
double bandwidth_share(const Model& model, const Measurements& measurements) {
  const auto decode = std::ranges::find_if(measurements.tests, is_single_decode);
  if (decode == measurements.tests.end()) return 0;
  double share = 0;
  for (const DeviceTraffic& device : measurements.devices) {
    share += static_cast<double>(bytes_moved(model, measurements.plan, device.place, *decode)) *
             results::mean(decode->rates()) / results::largest(device.read_rates);
  }
  return share;
}

std::vector<Check> to_checks(const Model& model, const Measurements& measurements) {
  std::vector<Check> checks;
  checks.reserve(measurements.tests.size() + 5);
  for (const Test& test : measurements.tests) {
    checks.push_back(rate_check(test));
    if (test.profile) checks.push_back(profile_check(test));
  }
  if (!measurements.request.first_token_seconds.empty()) checks.push_back(request_check(measurements.request));
  checks.push_back(bandwidth_check(model, measurements));
  checks.push_back(memory_check(measurements));
  const auto decode = std::ranges::find_if(measurements.tests, is_single_decode);
  if (decode == measurements.tests.end()) return checks;
  checks.push_back(counts_check(model, measurements));
  if (measurements.idle_watts) checks.push_back(energy_check(*decode, *measurements.idle_watts));
  return checks;
}

}  // namespace shohin::speed
