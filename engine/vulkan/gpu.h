#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/backend.h"
#include "platform/thread_pool.h"

// The Vulkan backend as the rest of the engine sees it, with no Vulkan type.
namespace shohin::vulkan {

// Everything that the engine needs to know of a device. Nothing else asks who made it.
struct DeviceInfo {
  size_t index = 0;
  std::string name;
  std::string driver;
  std::string api_version;
  std::string unusable_because;  // Empty if the engine can run on it.
  bool software = false;
  bool discrete = false;  // With memory of its own. Any other device shares the CPU's.
  bool integer_dot = false;
  bool fast_integer_dot = false;
  size_t memory_bytes = 0;
  size_t free_bytes = 0;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;
  std::string empty_because;
};

// Never fails: a machine without a loader or a driver has an empty list.
DeviceList list_devices();

struct Target {
  DeviceInfo device;
  bool integer_dot = false;  // Or else the portable twins.

  std::string_view kernels() const { return integer_dot ? "dot" : "portable"; }
};

struct GpuMemoryUse {
  MemoryUse device;
  size_t host = 0;  // Transfer buffers.
};

GpuMemoryUse plan_memory(const Model& model, std::span<const size_t> blocks, const Capacity& capacity);

// Loads these blocks, repacking on the pool. The model outlives the backend.
std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                                      const Target& target, ThreadPool& pool);

// Bytes a second in each of several passes over `bytes` of the device's memory.
std::vector<double> measure_read_bandwidth(const DeviceInfo& device, size_t bytes);

}  // namespace shohin::vulkan
