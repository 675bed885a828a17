#include "runtime/plan.h"

#include <algorithm>
#include <numeric>

#include "cpu/cpu_backend.h"
#include "model/fold.h"
#include "platform/machine.h"
#include "platform/strings.h"
#include "runtime/auto_placement.h"
#include "runtime/device_choice.h"

namespace shohin {
namespace {

void require_within(std::string_view what, size_t value, size_t limit) {
  if (value == 0 || value > limit) fail("{} is {}; it must be from 1 to {}", what, value, limit);
}

size_t repacking_growth(const Model& model) {
  size_t growth = 0;
  for (const Sublayer& sublayer : model.sublayers()) {
    for (const FusedLinear* fused : sublayer.fused_linears()) {
      const auto format = low_bit_format(fused->type);
      const size_t weights = fused->rows * fused->columns;
      if (format)
        growth += weights * format->bits / 8 + weights / format->group * 2 - gguf::encoded_bytes(fused->type, weights);
    }
  }
  return growth;
}

CacheConfig cache_config_for(const Model& model, const EngineOptions& options, size_t context) {
  CacheConfig cache_config{.max_batch_tokens = std::min(options.batch, context),
                           .slots = 1,
                           .pages = 1,
                           .exact = options.exact,
                           .keys = options.exact ? KvType::kF32 : options.keys,
                           .values = options.exact ? KvType::kF32 : options.values};
  std::vector<size_t> sublayers(model.sublayers().size());
  std::iota(sublayers.begin(), sublayers.end(), 0);
  const size_t snapshot_bytes = cache_memory(model, sublayers, cache_config).total();
  cache_config.snapshots = std::min(options.cache_bytes / snapshot_bytes, EngineOptions::kMaxSnapshots);
  cache_config.slots = options.slots;
  cache_config.has_rollback_slot = options.drafts.max_tokens > 0;
  // Each slot may need a partly filled page, and a private copy of a page that it shares.
  cache_config.pages = ceil_div(context, kPageTokens) + 2 * options.slots - 1 + cache_config.snapshots;
  return cache_config;
}

void size_memory(const Model& model, Plan& plan) {
  plan.cpu_memory = cpu::plan_memory(model, plan.placement.sublayers_on(Place::kCpu), plan.cache_config, plan.threads);
  plan.cpu_memory.scratch += plan.cache_config.max_batch_tokens * model.config().hidden_size * sizeof(float);
  if (!plan.gpu) return;
  const vulkan::GpuMemoryUse use =
      vulkan::plan_memory(model, plan.placement.sublayers_on(Place::kGpu), plan.cache_config);
  plan.gpu_memory = use.device;
  plan.cpu_memory.scratch += use.host;
}

std::string memory_row(std::string_view name, const MemoryUse& use) {
  return fmt::format("  {:<6}{:>11}{:>11}{:>11}{:>11}{:>11}\n", name, format_bytes(use.weights), format_bytes(use.kv),
                     format_bytes(use.state), format_bytes(use.scratch), format_bytes(use.total()));
}

void require_room(std::string_view where, size_t needed, size_t free, size_t kv, size_t context) {
  if (needed <= free) return;
  const size_t fitting = needed - kv < free ? (free - (needed - kv)) / ceil_div(kv, context) : 0;
  const std::string advice =
      fitting > 4 * kPageTokens
          ? fmt::format("a context of about {} fits (-c)", fitting - 3 * kPageTokens)
          : "no context fits; use a smaller file, fewer slots or another placement (--place auto)";
  fail("the plan needs {} of {} memory and {} are free: {}", format_bytes(needed), where, format_bytes(free), advice);
}

}  // namespace

std::optional<EngineOptions::Backend> backend_named(std::string_view name) {
  using Kind = EngineOptions::Backend;
  for (const auto& [known, backend] :
       {std::pair("auto", Kind::kAuto), {"cpu", Kind::kCpu}, {"vulkan", Kind::kVulkan}}) {
    if (lowercase(name) == known) return backend;
  }
  return std::nullopt;
}

size_t threads_to_use(size_t asked) {
  return asked != 0 ? asked : std::min(machine::usable_cores(), EngineOptions::kMaxThreads);
}

Plan make_plan(const Model& model, const EngineOptions& options) {
  const std::optional<vulkan::Tier> gpu_tier = gpu_tier_named(options.gpu_kernels);
  const DeviceChoice choice = choose_device(options);
  const bool measures = lowercase(trim(options.place)) == "auto";
  if (measures && options.gpu_layers) fail("--place auto chooses the GPU's layers itself; leave out -ngl");
  Plan plan{
      Placement(model, options.gpu_layers, measures ? "" : options.place, choice.device ? Place::kGpu : Place::kCpu)};
  const bool wants_gpu = !plan.placement.sublayers_on(Place::kGpu).empty();
  const bool insists = wants_gpu || options.backend == EngineOptions::Backend::kVulkan || !options.device.empty();
  if (!choice.device && insists) fail("a GPU was asked for, but {}; see `shohin devices`", choice.none_because);
  if (options.backend == EngineOptions::Backend::kAuto) plan.no_gpu_because = choice.none_because;

  const size_t longest = model.config().context_length;
  plan.cpu_kernels = &cpu::select_tier(options.cpu_kernels);
  plan.threads = threads_to_use(options.threads);
  plan.context = options.context != 0 ? options.context : std::min(EngineOptions::kDefaultContext, longest);
  plan.max_sequence_length = std::min(plan.context, longest);
  require_within("the number of threads", plan.threads, EngineOptions::kMaxThreads);
  require_within("the batch size", options.batch, EngineOptions::kMaxBatch);
  require_within("the number of slots", options.slots, EngineOptions::kMaxSlots);
  require_within("the context", plan.context, longest * options.slots);
  plan.cache_config = cache_config_for(model, options, plan.context);
  plan.drafts = options.drafts;

  if (choice.device && wants_gpu) {
    plan.gpu = {*choice.device, choose_gpu_tier(*choice.device, gpu_tier), options.gpu_tuning};
    plan.gpu->device.free_bytes = std::min(choice.device->free_bytes, options.gpu_memory.value_or(SIZE_MAX));
    if (measures) plan.placement = measured_placement(model, plan);
  }
  if (plan.gpu && plan.placement.sublayers_on(Place::kGpu).empty()) {
    plan.no_gpu_because =
        fmt::format("no sublayer that fits in its {} is faster there", format_bytes(plan.gpu->device.free_bytes));
    plan.gpu.reset();
  }
  size_memory(model, plan);
  plan.repacking_growth = repacking_growth(model);
  return plan;
}

Plan make_fitting_plan(const Model& model, EngineOptions options, Reducible reducible) {
  // Headroom for what no plan counts: the program itself, grammars, connections and the self-check.
  constexpr size_t kSpareBytes = 200'000'000;
  constexpr size_t kMinBatch = 128;
  for (size_t attempt = 0;; ++attempt) {
    options.context = std::min(options.context, model.config().context_length * options.slots);
    Plan plan = make_plan(model, options);
    reducible.cache &= plan.cache_config.snapshots > 1;
    reducible.context &= plan.context > EngineOptions::kDefaultContext;
    reducible.slots &= options.slots > 1;
    reducible.batch &= options.batch > kMinBatch;
    const bool only_batch = !reducible.cache && !reducible.context && !reducible.slots;
    const bool is_smallest = only_batch && !reducible.batch;
    try {
      plan.require_memory(is_smallest ? 0 : kSpareBytes);
      return plan;
    } catch (const Error&) {
      if (is_smallest) throw;
    }
    if (attempt % 3 == 0 && reducible.cache) options.cache_bytes -= options.cache_bytes / 2;
    if (attempt % 3 == 1 && reducible.context)
      options.context = std::max(plan.context / 2, EngineOptions::kDefaultContext);
    if (attempt % 3 == 2 && reducible.slots) options.slots /= 2;
    if (only_batch) options.batch /= 2;
  }
}

std::string Plan::kv_types() const {
  if (cache_config.keys == cache_config.values) return std::string(name_of(cache_config.keys));
  return fmt::format("{}/{}", name_of(cache_config.keys), name_of(cache_config.values));
}

std::string Plan::describe() const {
  std::string text = fmt::format("Plan: {}; context {} in {}{}, batch {}, {} {}", placement.description(), context,
                                 kv_types(), cache_config.exact ? " (exact mode)" : "", cache_config.max_batch_tokens,
                                 cache_config.slots, cache_config.slots == 1 ? "slot" : "slots");
  if (cache_config.has_rollback_slot) text += fmt::format(", drafts of up to {}", drafts.max_tokens);
  text += cache_config.snapshots > 0 ? fmt::format(", {} cached prefixes\n", cache_config.snapshots) : "\n";
  text += fmt::format("  cpu: {}, {} threads, {} kernels\n", machine::cpu_name().value_or("unknown"), threads,
                      cpu_kernels->name);
  if (gpu) {
    text += fmt::format("  gpu: {}, {} kernels{}\n", gpu->device.name, cache_config.exact ? "portable" : gpu->kernels(),
                        gpu->device.discrete ? "" : ", sharing the CPU's memory");
  } else if (!no_gpu_because.empty()) {
    text += fmt::format("  gpu: none, as {}\n", no_gpu_because);
  }
  text +=
      fmt::format("  {:<6}{:>11}{:>11}{:>11}{:>11}{:>11}\n", "memory", "weights", "KV", "state", "scratch", "total");
  text += memory_row("cpu", cpu_memory);
  if (gpu) text += memory_row("gpu", gpu_memory);
  if (repacking_growth > 0) {
    text += fmt::format(
        "  The weights take {} more than in the file: they run at 2 bits, with one scale per 128 weights.\n",
        format_bytes(repacking_growth));
  }
  return text;
}

void Plan::require_memory(size_t spare_bytes) const {
  const bool shared = gpu && !gpu->device.discrete;
  if (gpu) require_room("GPU", gpu_memory.total(), gpu->device.free_bytes, gpu_memory.kv, context);
  if (const auto available = machine::available_memory()) {
    require_room("system", spare_bytes + (shared ? total_memory() : cpu_memory.total()), *available,
                 cpu_memory.kv + (shared ? gpu_memory.kv : 0), context);
  }
}

}  // namespace shohin
