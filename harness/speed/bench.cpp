#include "harness/speed/bench.h"

#include <algorithm>
#include <random>

#include "cpu/bandwidth.h"
#include "harness/speed/allocations.h"
#include "platform/machine.h"
#include "runtime/engine.h"
#include "text/tokenizer.h"

namespace shohin::speed {
namespace {

// The size of the bandwidth probe, far larger than any cache. It is reduced if little memory is free.
constexpr size_t kBandwidthBytes = size_t{1} << 30;
constexpr size_t kMaxBandwidthProbes = 3;
constexpr size_t kProbeTokens = 16;

size_t longest(const std::vector<size_t>& lengths) { return *std::max_element(lengths.begin(), lengths.end()); }

std::vector<DeviceTraffic> measure_bandwidth(const Plan& plan, Progress& progress) {
  progress.say("bench: read bandwidth");
  std::vector<DeviceTraffic> devices;
  if (!plan.placement.sublayers_on(Place::kCpu).empty()) {
    const size_t bytes = std::min(kBandwidthBytes, machine::available_memory().value_or(2 * kBandwidthBytes) / 2);
    devices.push_back({Place::kCpu, cpu::measure_read_bandwidth(*plan.cpu_kernels, plan.threads, bytes)});
  }
  if (plan.gpu) {
    const vulkan::DeviceInfo& device = plan.gpu->device;
    const size_t bytes = std::min(kBandwidthBytes / (device.software ? 8 : 1), device.free_bytes / 2);
    devices.push_back({Place::kGpu, vulkan::measure_read_bandwidth(device, bytes)});
  }
  return devices;
}

class Timer {
 public:
  Timer(Engine& engine, const Options& options, const Sensors& sensors, Progress& progress)
      : engine_(engine), options_(options), sensors_(sensors), progress_(progress) {}

  // Seconds to run this many random tokens in each sequence, `step` at a time.
  double run(size_t tokens, size_t step, size_t sequences = 1) {
    const std::vector<Token> all = random_tokens(tokens * sequences);
    std::vector<SequenceInput> inputs(sequences);
    const Stopwatch watch;
    for (size_t done = 0; done < tokens; done += step) {
      const size_t count = std::min(step, tokens - done);
      for (size_t slot = 0; slot < sequences; ++slot)
        inputs[slot] = {slot, std::span(all).subspan(slot * tokens + done, count), {count - 1}, {.top = 1}};
      engine_.forward(inputs);
    }
    return watch.seconds();
  }

  double run(const Test& test) {
    if (test.generation > 0) return run(test.generation, 1, test.sequences);
    if (!test.verifies) return run(test.prompt, test.prompt);
    const std::vector<Token> tokens = random_tokens(test.prompt);
    const Stopwatch watch;
    engine_.verify_draft(0, tokens, tokens.size() - 1);
    return watch.seconds();
  }

  size_t affordable(size_t length, bool prompt) {
    if (!options_.seconds_per_test || length <= kProbeTokens) return length;
    const size_t tokens = prompt ? kProbeTokens : 2;
    engine_.reset(0);
    run(tokens, prompt ? tokens : 1);
    engine_.reset(0);
    const double each = run(tokens, prompt ? tokens : 1) / static_cast<double>(tokens);
    while (length > kProbeTokens && each * static_cast<double>(length * options_.repeats) > *options_.seconds_per_test)
      length /= 2;
    return length;
  }

  void time_at_depth(size_t depth, std::span<Test> tests) {
    const size_t batch = engine_.plan().cache_config.max_batch_tokens;
    engine_.reset(0);
    for (size_t done = 0; done < depth; done += batch) {
      progress_.tick(fmt::format("bench: prefilling, at {} of {}", done, depth));
      run(std::min(batch, depth - done), batch);
    }
    const Snapshot start = engine_.save(0);
    for (Test& test : tests) {
      progress_.say("bench: " + test.name());
      const size_t step = std::max<size_t>(test.prompt, 1);
      const auto rewind = [&] {
        for (size_t slot = 0; slot < engine_.plan().cache_config.slots; ++slot) engine_.reset(slot);
        engine_.restore(0, start);
        for (size_t slot = 1; slot < test.sequences; ++slot) engine_.fork(0, slot);
      };
      // A GPU records its commands for each batch size on first use. The CPU needs only its threads woken.
      rewind();
      test.verifies ? run(test) : run(engine_.plan().gpu ? step : std::min(step, kProbeTokens), step, test.sequences);
      for (size_t repeat = 0; repeat < options_.repeats; ++repeat) {
        progress_.tick(fmt::format("bench: {}, repeat {} of {}", test.name(), repeat + 1, options_.repeats));
        rewind();
        Meter meter(sensors_);
        test.seconds.push_back(run(test));
        test.readings.push_back(meter.stop());
      }
      rewind();
      if (options_.profile) test.profile = engine_.profile([&] { run(test); });
      rewind();
    }
  }

  // Counts the dispatches and allocations of a greedy decode step. The first of the two steps is a warm-up.
  void count_per_step(Measurements& into) {
    const Token token = 0;
    for (int step = 0; step < 2; ++step) {
      engine_.reset(0);
      const size_t dispatches = engine_.dispatch_count();
      const size_t allocations = allocation_count();
      engine_.predict_next(0, {&token, 1}, {.top = 1});
      into.allocations_per_token = allocation_count() - allocations;
      into.dispatches_per_token = engine_.dispatch_count() - dispatches;
    }
  }

  RequestTiming time_request(size_t prompt, size_t generation, std::string_view text) {
    const Tokenizer tokenizer(engine_.model().file());
    std::string long_text(text);
    while (tokenizer.encode(long_text).size() < prompt) long_text += long_text;
    RequestTiming timing{prompt, generation};
    for (size_t repeat = 0; repeat < options_.repeats; ++repeat) {
      progress_.tick(fmt::format("bench: request {} of {}", repeat + 1, options_.repeats));
      engine_.reset(0);
      const Stopwatch watch;
      std::vector<Token> tokens = tokenizer.encode_prompt(long_text);
      tokens.resize(prompt);
      double first = 0;
      for (size_t made = 0; made < generation; ++made) {
        tokens = {engine_.predict_next(0, tokens, {.top = 1}).top.front().token};
        if (made == 0) first = watch.seconds();
      }
      timing.first_token_seconds.push_back(first);
      if (generation > 1)
        timing.later_token_rates.push_back(static_cast<double>(generation - 1) / (watch.seconds() - first));
    }
    return timing;
  }

 private:
  std::vector<Token> random_tokens(size_t count) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random_() % engine_.model().config().vocab_size);
    return tokens;
  }

  Engine& engine_;
  const Options& options_;
  const Sensors& sensors_;
  Progress& progress_;
  std::mt19937 random_{1};
};

}  // namespace

std::string Test::name() const {
  return fmt::format("{}{}{}{}", sequences > 1 ? fmt::format("{} x ", sequences) : "",
                     verifies     ? "verify"
                     : prompt > 0 ? "pp"
                                  : "tg",
                     prompt + generation, depth > 0 ? fmt::format(" @ d{}", depth) : "");
}

std::vector<double> Test::rates() const {
  std::vector<double> per_second = seconds;
  for (double& value : per_second) value = static_cast<double>(sequences * (prompt + generation)) / value;
  return per_second;
}

Plan plan_for(const Model& model, EngineOptions engine_options, const Options& options) {
  const size_t prompt = longest(options.prompts);
  const size_t generation = longest(options.generations);
  if (prompt + generation == 0) fail("there is nothing to measure: -p and -n are both 0");
  size_t verified = 0;
  for (const size_t tokens : options.verified) {
    if (tokens < 2 || tokens > CacheConfig{.max_batch_tokens = engine_options.batch}.max_verify_tokens())
      fail("--verify has {}; each must be from 2 to {}, and within -b", tokens, kMaxLogitsRows);
    verified = std::max(verified, tokens);
    engine_options.drafts.max_tokens = verified - 1;
  }
  const size_t needed =
      std::max(longest(options.depths) + std::max({prompt, generation, verified}), prompt + generation);
  const size_t limit = engine_options.context != 0 ? engine_options.context : model.config().context_length;
  if (needed > limit)
    fail("these tests need a context of {}, and {} has {}", needed, engine_options.context != 0 ? "-c" : "the model",
         limit);
  for (const size_t sequences : options.sequences) {
    if (sequences == 0 || sequences > EngineOptions::kMaxSlots)
      fail("--sequences has {}; each must be from 1 to {}", sequences, EngineOptions::kMaxSlots);
  }
  engine_options.slots = std::max(engine_options.slots, longest(options.sequences));
  // The sequences share the KV pages of the prefilled depth.
  const size_t together = needed + (longest(options.sequences) - 1) * generation;
  if (engine_options.context != 0 && together > limit)
    fail("these tests need a context of {}, and -c has {}", together, limit);
  if (engine_options.context == 0 && together > std::min(EngineOptions::kDefaultContext, limit))
    engine_options.context = together;
  Plan plan = make_plan(model, engine_options);
  if (options.profile && !plan.gpu) fail("--profile times the GPU's kernels, and this plan has no sublayer on a GPU");
  return plan;
}

namespace {

// Loads the engine, runs every test, and frees the engine.
void run_tests(const Model& model, const Options& options, std::string_view text, const Sensors& sensors,
               Measurements& result, Progress& progress) {
  machine::reset_peak_resident_memory();
  const Stopwatch loading;
  Engine engine(model, result.plan);
  result.load_seconds = loading.seconds();

  Timer timer(engine, options, sensors, progress);
  std::vector<Test> lengths;
  lengths.reserve(options.prompts.size() + options.generations.size());
  for (const size_t prompt : options.prompts) lengths.push_back({.prompt = timer.affordable(prompt, true)});
  for (const size_t generation : options.generations) {
    const size_t length = timer.affordable(generation, false);
    for (const size_t sequences : options.sequences) lengths.push_back({.generation = length, .sequences = sequences});
  }
  for (const size_t tokens : options.verified) lengths.push_back({.prompt = tokens, .verifies = true});
  const size_t prompt = lengths.front().prompt;
  const size_t generation = lengths[options.prompts.size()].generation;
  std::erase_if(lengths, [](const Test& test) { return test.prompt + test.generation == 0; });
  for (const size_t depth : options.depths) {
    std::vector<Test> tests = lengths;
    for (Test& test : tests) test.depth = depth;
    timer.time_at_depth(depth, tests);
    result.tests.insert(result.tests.end(), tests.begin(), tests.end());
  }
  if (generation > 0) timer.count_per_step(result);
  if (prompt > 0 && generation > 0) result.request = timer.time_request(prompt, generation, text);
  result.peak_resident = machine::peak_resident_memory();
}

}  // namespace

Measurements measure(const Model& model, const Plan& plan, const Options& options, std::string_view text,
                     Progress& progress) {
  progress.say(plan.describe());
  plan.require_memory();
  const Sensors sensors(plan.gpu ? plan.gpu->device.name : "");
  const std::optional<double> idle_watts = sensors.watts();
  Measurements result{.plan = plan, .devices = measure_bandwidth(plan, progress), .idle_watts = idle_watts};
  run_tests(model, options, text, sensors, result, progress);
  // Decode cannot be faster than the memory that it reads, so a share above 1 means that the probe read low, as it can
  // on a shared machine.
  for (size_t probe = 1; probe < kMaxBandwidthProbes && bandwidth_share(model, result) > 1 && !may_fit_in_cache(plan);
       ++probe) {
    const std::vector<DeviceTraffic> again = measure_bandwidth(plan, progress);
    for (size_t i = 0; i < again.size(); ++i)
      std::ranges::copy(again[i].read_rates, std::back_inserter(result.devices[i].read_rates));
  }
  return result;
}

size_t bytes_per_token(const Model& model, const Plan& plan, Place place, size_t context) {
  const MemoryUse& use = place == Place::kCpu ? plan.cpu_memory : plan.gpu_memory;
  const size_t embedding_row = place == Place::kCpu ? model.embedding().row_bytes() : 0;
  return use.weights + embedding_row + 2 * use.state / cache_entry_count(SublayerKind::kDeltaNet, plan.cache_config) +
         use.kv / (plan.cache_config.pages * kPageTokens) * context;
}

}  // namespace shohin::speed
