#include "vulkan/buffer.h"

#include <algorithm>

namespace shohin::vulkan {
namespace {

uint32_t memory_type(const Device& device, uint32_t allowed, Buffer::Home home) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const std::vector<VkMemoryPropertyFlags> wishes =
      home == Buffer::Home::kDevice
          ? std::vector<VkMemoryPropertyFlags>{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT}
          : std::vector<VkMemoryPropertyFlags>{kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable};
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(device.physical(), &memory);
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if (((allowed >> type) & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wish) == wish) return type;
    }
  }
  fail("the GPU has no memory type that suits this buffer");
}

}  // namespace

Buffer::Buffer(const Device& device, size_t bytes, Home home) {
  if (bytes > device.max_allocation()) {
    fail("a GPU buffer of {} exceeds this device's limit of {}; lower -c, -b or -np", format_bytes(bytes),
         format_bytes(device.max_allocation()));
  }
  const VolkDeviceTable& api = device.api();
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = bytes,
                                .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                         VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  buffer_ = device.create(api.vkCreateBuffer, info, api.vkDestroyBuffer, "vkCreateBuffer");

  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(device.handle(), buffer_.get(), &needs);
  const VkMemoryAllocateFlagsInfo addressed{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                            VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressed, needs.size,
                                        memory_type(device, needs.memoryTypeBits, home)};
  memory_ = device.create(api.vkAllocateMemory, allocation, api.vkFreeMemory, "vkAllocateMemory");
  check(api.vkBindBufferMemory(device.handle(), buffer_.get(), memory_.get(), 0), "vkBindBufferMemory");

  const VkBufferDeviceAddressInfo which{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer_.get()};
  whole_ = {buffer_.get(), 0, bytes, api.vkGetBufferDeviceAddress(device.handle(), &which)};
  if (home == Home::kHost) {
    void* mapped = nullptr;
    check(api.vkMapMemory(device.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
    whole_.host = static_cast<uint8_t*>(mapped);
  }
}

Region Arena::take(size_t bytes) {
  if (bytes == 0) return {};
  const size_t padded = round_up(bytes, kAlignment);
  auto chunk = std::find_if(chunks_.begin(), chunks_.end(),
                            [padded](const Chunk& c) { return c.buffer.whole().size - c.used >= padded; });
  while (chunk == chunks_.end()) {
    const size_t size = std::max(padded, std::min(chunk_bytes_, expected_));
    try {
      chunk = chunks_.insert(chunks_.end(), {Buffer(device_, size, Buffer::Home::kDevice)});
    } catch (const OutOfMemory&) {
      if (size == padded) throw;
      chunk_bytes_ = size / 2;
    }
  }
  expected_ -= std::min(expected_, padded);
  chunk->used += padded;
  return chunk->buffer.whole().part(chunk->used - padded, bytes);
}

void record_copy(const Device& device, VkCommandBuffer commands, const Region& from, const Region& to) {
  const VkBufferCopy copy{from.offset, to.offset, from.size};
  if (from.size > 0) device.api().vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &copy);
}

void Transfer::copy(const Region& from, const Region& to) const {
  device_.run_once([&](VkCommandBuffer commands) { record_copy(device_, commands, from, to); });
}

void Transfer::upload(Bytes from, const Region& to) const {
  for (size_t done = 0; done < from.size(); done += kBytes) {
    const size_t count = std::min(kBytes, from.size() - done);
    std::memcpy(staging().host, &from[done], count);
    copy(staging().part(0, count), to.part(done, count));
  }
}

void Transfer::download(const Region& from, std::span<uint8_t> to) const {
  for (size_t done = 0; done < to.size(); done += kBytes) {
    const size_t count = std::min(kBytes, to.size() - done);
    copy(from.part(done, count), staging());
    std::memcpy(&to[done], staging().host, count);
  }
}

}  // namespace shohin::vulkan
