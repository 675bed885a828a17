#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vulkan/buffer.h"

namespace shohin::vulkan {

// A shader with its specialization constants, whose ids are their places in the list. The first is the workgroup size.
struct Kernel {
  std::string_view shader;
  std::vector<size_t> constants;

  bool operator<(const Kernel& other) const {
    return std::tie(shader, constants) < std::tie(other.shader, other.constants);
  }
};

using Grid = std::array<size_t, 3>;

// Compiles kernels as they are first recorded, through a cache on disk, and records their dispatches.
class Pipelines {
 public:
  static constexpr size_t kMaxArgumentBytes = 128;

  explicit Pipelines(const Device& device);

  template <class Arguments, class Size = Grid>
  void dispatch(VkCommandBuffer commands, const Kernel& kernel, const Arguments& arguments, const Size& grid) {
    static_assert(sizeof arguments <= kMaxArgumentBytes);
    bind(commands, kernel, &arguments, sizeof arguments);
    launch(commands, grid);
    ++recorded_;
  }
  size_t recorded_so_far() const { return recorded_; }

  // Later dispatches see what earlier ones wrote.
  void barrier(VkCommandBuffer commands) const;
  // The same, with copies and indirect dispatches on either side.
  void transfer_barrier(VkCommandBuffer commands) const;

  // Does nothing if no kernel is new. The cache only saves time, so a failure to write it is not an error.
  void save_cache();

 private:
  void bind(VkCommandBuffer commands, const Kernel& kernel, const void* arguments, size_t bytes);
  void launch(VkCommandBuffer commands, const Grid& grid) const;
  void launch(VkCommandBuffer commands, const Region& grid) const;
  Owned<VkPipeline> compile(const Kernel& kernel);
  std::filesystem::path cache_path() const;

  const Device& device_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::map<std::string_view, Owned<VkShaderModule>> modules_;
  std::map<Kernel, Owned<VkPipeline>> pipelines_;
  size_t saved_bytes_ = 0;
  size_t recorded_ = 0;
};

}  // namespace shohin::vulkan
