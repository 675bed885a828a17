#include "vulkan/pipelines.h"

#include "platform/files.h"

namespace shohin {
Bytes embedded_shader(std::string_view name);
}

namespace shohin::vulkan {
namespace {

// A cache that has outgrown this, through many models and releases, starts afresh.
constexpr size_t kMaxCacheBytes = size_t{128} << 20;

// Drivers trust the cache's content, so it is stored behind a checksum.
size_t checksum(std::string_view data) { return std::hash<std::string_view>{}(data); }

std::string checked_content(const std::string& stored) {
  if (stored.size() < sizeof(size_t)) return {};
  std::string content = stored.substr(sizeof(size_t));
  return load_unaligned<size_t>(stored.data()) == checksum(content) ? content : std::string();
}

}  // namespace

Pipelines::Pipelines(const Device& device) : device_(device) {
  const VolkDeviceTable& api = device.api();
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, kMaxArgumentBytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &arguments};
  layout_ = device.create(api.vkCreatePipelineLayout, layout, api.vkDestroyPipelineLayout, "vkCreatePipelineLayout");

  std::string cached;
  try {
    cached = checked_content(read_file(cache_path(), kMaxCacheBytes));
  } catch (const Error&) {
    cached.clear();
  }
  saved_bytes_ = cached.size();
  const VkPipelineCacheCreateInfo cache{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, cached.size(),
                                        cached.data()};
  cache_ = device.create(api.vkCreatePipelineCache, cache, api.vkDestroyPipelineCache, "vkCreatePipelineCache");
}

std::filesystem::path Pipelines::cache_path() const {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device_.physical(), &properties);
  std::string name = "pipelines-";
  for (const uint8_t byte : properties.pipelineCacheUUID) name += fmt::format("{:02x}", byte);
  return user_cache_folder() / "shohin" / name;
}

void Pipelines::save_cache() {
  const auto get_data = device_.api().vkGetPipelineCacheData;
  size_t size = 0;
  if (get_data(device_.handle(), cache_.get(), &size, nullptr) != VK_SUCCESS || size <= saved_bytes_) return;
  std::string content(size, '\0');
  if (get_data(device_.handle(), cache_.get(), &size, content.data()) != VK_SUCCESS) return;
  saved_bytes_ = size;
  content.resize(size);
  try {
    std::filesystem::create_directories(cache_path().parent_path());
    AtomicFile file(cache_path());
    file.write(bytes_of(std::array{checksum(content)}));
    file.write(bytes_of(content));
    file.commit();
  } catch (const std::runtime_error&) {
    return;
  }
}

Owned<VkPipeline> Pipelines::compile(const Kernel& kernel) {
  const VolkDeviceTable& api = device_.api();
  Owned<VkShaderModule>& module = modules_[kernel.shader];
  if (module.get() == VK_NULL_HANDLE) {
    const Bytes code = embedded_shader(std::string(kernel.shader) + ".spv");
    const VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(),
                                        reinterpret_cast<const uint32_t*>(code.data())};
    module = device_.create(api.vkCreateShaderModule, info, api.vkDestroyShaderModule, "vkCreateShaderModule");
  }
  std::vector<uint32_t> values;
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t id = 0; id < kernel.constants.size(); ++id) {
    values.push_back(static_cast<uint32_t>(kernel.constants[id]));
    entries.push_back({id, 4 * id, 4});
  }
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(), 4 * values.size(),
                                            values.data()};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                                                   VK_SHADER_STAGE_COMPUTE_BIT, module.get(), "main", &specialization},
                                         .layout = layout_.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(api.vkCreateComputePipelines(device_.handle(), cache_.get(), 1, &info, nullptr, &pipeline),
        "vkCreateComputePipelines");
  return {pipeline, [this](VkPipeline done) { device_.api().vkDestroyPipeline(device_.handle(), done, nullptr); }};
}

void Pipelines::bind(VkCommandBuffer commands, const Kernel& kernel, const void* arguments, size_t bytes) {
  Owned<VkPipeline>& pipeline = pipelines_[kernel];
  if (pipeline.get() == VK_NULL_HANDLE) pipeline = compile(kernel);
  device_.api().vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.get());
  device_.api().vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   static_cast<uint32_t>(bytes), arguments);
}

void Pipelines::launch(VkCommandBuffer commands, const Grid& grid) const {
  device_.api().vkCmdDispatch(commands, static_cast<uint32_t>(grid[0]), static_cast<uint32_t>(grid[1]),
                              static_cast<uint32_t>(grid[2]));
}

void Pipelines::launch(VkCommandBuffer commands, const Region& grid) const {
  device_.api().vkCmdDispatchIndirect(commands, grid.buffer, grid.offset);
}

void Pipelines::barrier(VkCommandBuffer commands) const {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  device_.api().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                     VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void Pipelines::transfer_barrier(VkCommandBuffer commands) const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  device_.api().vkCmdPipelineBarrier(commands, kStages, kStages | VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, 0, 1, &barrier,
                                     0, nullptr, 0, nullptr);
}

}  // namespace shohin::vulkan
