#include "vulkan/pipelines.h"

#include <set>

#include "platform/files.h"

namespace shohin {
Bytes embedded_shader(std::string_view name);
}

namespace shohin::vulkan {
namespace {

// A cache file that has grown past this size, over many models and releases, is discarded.
constexpr size_t kMaxCacheBytes = size_t{128} << 20;

// Drivers do not validate the cache's content, so it is stored with a checksum.
size_t checksum(std::string_view data) { return std::hash<std::string_view>{}(data); }

std::string checked_content(const std::string& stored) {
  if (stored.size() < sizeof(size_t)) return {};
  std::string content = stored.substr(sizeof(size_t));
  return load_unaligned<size_t>(stored.data()) == checksum(content) ? content : std::string();
}

}  // namespace

Pipelines::Pipelines(const Device& device) : device_(device) {
  const VolkDeviceTable& api = device.api();
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Dispatch::arguments)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &arguments};
  layout_ = device.create(api.vkCreatePipelineLayout, layout, api.vkDestroyPipelineLayout, "vkCreatePipelineLayout");

  std::string cached;
  try {
    cached = checked_content(read_file(cache_path("pipelines"), kMaxCacheBytes));
  } catch (const Error&) {
    cached.clear();
  }
  saved_bytes_ = cached.size();
  const VkPipelineCacheCreateInfo cache{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, cached.size(),
                                        cached.data()};
  cache_ = device.create(api.vkCreatePipelineCache, cache, api.vkDestroyPipelineCache, "vkCreatePipelineCache");
}

std::filesystem::path Pipelines::cache_path(std::string_view stem) const {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device_.physical(), &properties);
  std::string name = fmt::format("{}-", stem);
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
    std::filesystem::create_directories(cache_path("pipelines").parent_path());
    AtomicFile file(cache_path("pipelines"));
    file.write(bytes_of(std::array{checksum(content)}));
    file.write(bytes_of(content));
    file.commit();
  } catch (const std::runtime_error&) {
    return;
  }
}

void Pipelines::load_module(std::string_view shader) {
  Owned<VkShaderModule>& module = modules_[shader];
  if (module.get() != VK_NULL_HANDLE) return;
  const Bytes code = embedded_shader(std::string(shader) + ".spv");
  const VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(),
                                      reinterpret_cast<const uint32_t*>(code.data())};
  const VolkDeviceTable& api = device_.api();
  module = device_.create(api.vkCreateShaderModule, info, api.vkDestroyShaderModule, "vkCreateShaderModule");
}

Owned<VkPipeline> Pipelines::make_pipeline(const Kernel& kernel) const {
  std::vector<uint32_t> values;
  std::vector<VkSpecializationMapEntry> entries;
  for (const auto& [id, value] : kernel.constants) {
    entries.push_back({id, static_cast<uint32_t>(sizeof(uint32_t) * values.size()), sizeof(uint32_t)});
    values.push_back(static_cast<uint32_t>(value));
  }
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(), 4 * values.size(),
                                            values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<uint32_t>(kernel.subgroup)};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                modules_.at(kernel.shader).get(), "main", &specialization},
      .layout = layout_.get()};
  if (kernel.subgroup > 0) {
    info.stage.pNext = &subgroup;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(device_.api().vkCreateComputePipelines(device_.handle(), cache_.get(), 1, &info, nullptr, &pipeline),
        "vkCreateComputePipelines");
  return {pipeline, [this](VkPipeline done) { device_.api().vkDestroyPipeline(device_.handle(), done, nullptr); }};
}

void Pipelines::compile(std::span<const Dispatch> dispatches, ThreadPool& pool) {
  std::set<Kernel> missing;
  for (const Dispatch& dispatch : dispatches) {
    if (!pipelines_.contains(dispatch.kernel)) missing.insert(dispatch.kernel);
  }
  const std::vector<Kernel> kernels(missing.begin(), missing.end());
  for (const Kernel& kernel : kernels) load_module(kernel.shader);
  std::vector<Owned<VkPipeline>> made(kernels.size());
  pool.for_each(kernels.size(), [&](size_t i, size_t) { made[i] = make_pipeline(kernels[i]); });
  for (size_t i = 0; i < kernels.size(); ++i) pipelines_[kernels[i]] = std::move(made[i]);
}

void Pipelines::record(VkCommandBuffer commands, const Dispatch& dispatch) const {
  const VolkDeviceTable& api = device_.api();
  api.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.at(dispatch.kernel).get());
  api.vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         static_cast<uint32_t>(dispatch.arguments.size()), dispatch.arguments.data());
  if (dispatch.indirect_grid.size > 0) {
    api.vkCmdDispatchIndirect(commands, dispatch.indirect_grid.buffer, dispatch.indirect_grid.offset);
  } else {
    api.vkCmdDispatch(commands, static_cast<uint32_t>(dispatch.grid[0]), static_cast<uint32_t>(dispatch.grid[1]),
                      static_cast<uint32_t>(dispatch.grid[2]));
  }
  if (dispatch.next == Dispatch::Next::kRunsBeside) return;
  const bool grids = dispatch.next == Dispatch::Next::kReadsGrids;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT |
                                    (grids ? VkAccessFlags{VK_ACCESS_INDIRECT_COMMAND_READ_BIT} : 0)};
  const VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | (grids ? VkPipelineStageFlags{VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT} : 0);
  api.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, stages, 0, 1, &barrier, 0, nullptr, 0,
                           nullptr);
}

}  // namespace shohin::vulkan
