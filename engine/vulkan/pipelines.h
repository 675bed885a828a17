#pragma once

#include <filesystem>
#include <map>

#include "vulkan/dispatch.h"

namespace shohin::vulkan {

// Compiles kernels through a cache on disk, and records their dispatches.
class Pipelines {
 public:
  explicit Pipelines(const Device& device);

  // Compiles those of the dispatches' kernels that are not compiled yet.
  void compile(std::span<const Dispatch> dispatches, ThreadPool& pool);
  // Records the dispatch and the barrier that its `next` asks for.
  void record(VkCommandBuffer commands, const Dispatch& dispatch) const;

  // Does nothing if no kernel is new. The cache only saves time, so a failure to write it is not an error.
  void save_cache();
  // Returns the path of a file in the user's cache that is specific to this device and driver.
  std::filesystem::path cache_path(std::string_view stem) const;

 private:
  void load_module(std::string_view shader);
  Owned<VkPipeline> make_pipeline(const Kernel& kernel) const;

  const Device& device_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::map<std::string_view, Owned<VkShaderModule>> modules_;
  std::map<Kernel, Owned<VkPipeline>> pipelines_;
  size_t saved_bytes_ = 0;
};

}  // namespace shohin::vulkan
