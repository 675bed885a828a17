#include "runtime/backends.h"

#include <algorithm>

#include "cpu/cpu_backend.h"

namespace shohin {

Backends::Backends(const Model& model, const Plan& plan, SharedDevices devices)
    : placement_(plan.placement), devices_(std::move(devices)) {
  if (!devices_.pool) {
    devices_.pool = std::make_shared<ThreadPool>(plan.threads);
  } else if (devices_.pool->size() != plan.threads) {
    fail("the plan is for {} threads, but the shared thread pool has {}", plan.threads, devices_.pool->size());
  }
  // The plan already counts the driver's memory, so this check has to come before the device is opened.
  plan.require_memory();
  model.file().naming_errors([&] {
    if (plan.gpu) {
      if (!devices_.gpu) devices_.gpu = vulkan::open_device(*plan.gpu);
      by_place_[static_cast<size_t>(Place::kGpu)] = vulkan::make_backend(
          model, placement_.sublayers_on(Place::kGpu), plan.cache_config, *plan.gpu, *devices_.gpu, *devices_.pool);
    }
    if (const std::vector<size_t> sublayers = placement_.sublayers_on(Place::kCpu); !sublayers.empty()) {
      by_place_[static_cast<size_t>(Place::kCpu)] =
          cpu::make_backend(model, sublayers, plan.cache_config, *plan.cpu_kernels, *devices_.pool);
    }
  });
}

void Backends::copy_cache_entry(SublayerKind kind, size_t from, size_t to) const {
  for (const std::unique_ptr<Backend>& backend : by_place_) {
    if (backend) backend->copy_cache_entry(kind, from, to);
  }
}

bool Backends::prepare_more() const {
  return std::ranges::any_of(by_place_, [](const auto& backend) { return backend && backend->prepare_more(); });
}

size_t Backends::dispatch_count() const {
  size_t count = 0;
  for (const std::unique_ptr<Backend>& backend : by_place_) count += backend ? backend->dispatch_count() : 0;
  return count;
}

}  // namespace shohin
