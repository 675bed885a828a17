// Replaces the Vulkan backend in a build with SHOHIN_ENGINE_ONLY.
#include "vulkan/gpu.h"

namespace shohin::vulkan {
namespace {

constexpr std::string_view kReason = "this build has no Vulkan backend";

}  // namespace

DeviceList list_devices() { return {{}, std::string(kReason)}; }

GpuMemoryUse plan_memory(const Model& /*model*/, std::span<const size_t> /*sublayers*/,
                         const CacheConfig& /*cache_config*/) {
  fail(kReason);
}

std::shared_ptr<Device> open_device(const Target& /*target*/) { fail(kReason); }

std::unique_ptr<Backend> make_backend(const Model& /*model*/, std::span<const size_t> /*sublayers*/,
                                      const CacheConfig& /*cache_config*/, const Target& /*target*/, Device& /*device*/,
                                      ThreadPool& /*pool*/) {
  fail(kReason);
}

std::vector<double> measure_read_bandwidth(const DeviceInfo& /*device*/, size_t /*bytes*/) { fail(kReason); }

}  // namespace shohin::vulkan
