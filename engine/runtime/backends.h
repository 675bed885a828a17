#pragma once

#include <array>
#include <memory>

#include "runtime/plan.h"

namespace shohin {

// What several engines can share, so that a second model needs no threads or GPU queue of its own. Engines that share
// either member must not run at the same time.
struct SharedDevices {
  std::shared_ptr<ThreadPool> pool;     // It must have as many threads as the plan says.
  std::shared_ptr<vulkan::Device> gpu;  // It must have been opened for the plan's GPU and kernel tier.
};

// The CPU and GPU backends of one model. Each holds the weights, KV pages and recurrent states of the sublayers that
// the plan places on it.
class Backends {
 public:
  // Checks that the plan fits in memory, creates the devices that it needs and `devices` lacks, and loads the weights.
  // The model and the plan must outlive this object.
  Backends(const Model& model, const Plan& plan, SharedDevices devices);

  const SharedDevices& devices() const { return devices_; }
  // Returns null if no sublayer is placed there.
  Backend* on(Place place) const { return by_place_[static_cast<size_t>(place)].get(); }
  Backend& of_sublayer(size_t sublayer) const { return *on(placement_[sublayer]); }

  // These three call the Backend function of the same name on both backends.
  void copy_cache_entry(SublayerKind kind, size_t from, size_t to) const;
  bool prepare_more() const;
  size_t dispatch_count() const;

 private:
  const Placement& placement_;
  SharedDevices devices_;  // Declared before the backends, which use it until they are destroyed.
  std::array<std::unique_ptr<Backend>, 2> by_place_;
};

}  // namespace shohin
