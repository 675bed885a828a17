#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/backend.h"
#include "platform/strings.h"
#include "platform/thread_pool.h"

// The Vulkan backend as the rest of the engine sees it, with no Vulkan type.
namespace shohin::vulkan {

// Everything that the engine needs to know about a device. No other code depends on the device's vendor.
struct DeviceInfo {
  size_t index = 0;
  std::string name;
  std::string driver;
  std::string api_version;
  std::string unusable_because;  // Empty if the engine can run on it.
  bool software = false;
  bool discrete = false;  // It has memory of its own. Any other device shares the CPU's.
  bool integer_dot = false;
  bool fast_integer_dot = false;
  size_t subgroup = 0;     // A subgroup size of 8 or more, with shuffles, that a pipeline can require, or 0.
  size_t matrix_side = 0;  // The side of its square FP16 cooperative matrices with FP32 sums, or 0.
  size_t shared_bytes = 0;
  size_t memory_bytes = 0;
  size_t free_bytes = 0;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;
  std::string empty_because;
};

// Never fails: a machine without a loader or a driver has an empty list.
DeviceList list_devices();

// A tier is a set of kernels: portable ones, those with integer dot products, or those with cooperative matrices. Each
// tier also has the kernels of the tiers below it, and uses them where they are faster.
enum class Tier : uint8_t { kPortable, kDot, kMatrix };

std::string_view name_of(Tier tier);
// Returns the tiers that the device supports, with the default one first.
std::vector<Tier> tiers_of(const DeviceInfo& device);

struct Target {
  DeviceInfo device;
  Tier tier = Tier::kPortable;
  // How each matmul's tile config is chosen. "auto" measures them on a hardware device and keeps the results in the
  // user's cache. A number takes the config with that index without measuring, and "off" means 0. Anything else is the
  // path of the file in which to keep the results.
  std::string tuning = "auto";

  std::optional<size_t> fixed_tile_config() const { return tuning == "off" ? 0 : parse_unsigned(tuning); }
  bool pins_tuning() const { return tuning != "auto" && !fixed_tile_config(); }
  std::string_view kernels() const { return name_of(tier); }
};

struct GpuMemoryUse {
  MemoryUse device;
  size_t host = 0;  // Transfer buffers and the driver.
};

GpuMemoryUse plan_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config);

// A logical device with its queue. Several backends may share one, if only one thread at a time uses them.
class Device;
std::shared_ptr<Device> open_device(const Target& target);

// Loads these sublayers onto a device that was opened for the same target, and repacks their weights on the pool. The
// model, the device and the pool outlive the backend.
std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> sublayers,
                                      const CacheConfig& cache_config, const Target& target, Device& device,
                                      ThreadPool& pool);

// Returns the bytes per second of each of several passes over `bytes` of device memory.
std::vector<double> measure_read_bandwidth(const DeviceInfo& device, size_t bytes);

}  // namespace shohin::vulkan
