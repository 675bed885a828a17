#pragma once

#include <vector>

#include "vulkan/device.h"

namespace shohin::vulkan {

// A range of bytes in a buffer, which it does not own.
struct Region {
  VkBuffer buffer = VK_NULL_HANDLE;
  size_t offset = 0;
  size_t size = 0;
  VkDeviceAddress address = 0;
  uint8_t* host = nullptr;  // Null in device memory.

  Region part(size_t start, size_t bytes) const {
    return {buffer, offset + start, bytes, address + start, host != nullptr ? host + start : nullptr};
  }
};

class Buffer {
 public:
  // Host memory is cached where the device offers that: reading the uncached kind is many times slower.
  enum class Home : uint8_t { kDevice, kHost };

  Buffer(const Device& device, size_t bytes, Home home);
  const Region& whole() const { return whole_; }

 private:
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  Region whole_;
};

// Hands out device memory from allocations of modest size, and frees them only when it is destroyed. Some drivers
// refuse a large allocation even though they have the room, so a failed one is retried at half the size.
class Arena {
 public:
  static constexpr size_t kAlignment = 256;

  // Knowing the total keeps the last allocation no larger than it has to be.
  Arena(const Device& device, size_t expected_bytes) : device_(device), expected_(expected_bytes) {}
  Region take(size_t bytes);

 private:
  struct Chunk {
    Buffer buffer;
    size_t used = 0;
  };

  const Device& device_;
  size_t expected_;
  size_t chunk_bytes_ = size_t{256} << 20;
  std::vector<Chunk> chunks_;
};

// Blocking copies between the host and the device, through one host buffer.
class Transfer {
 public:
  static constexpr size_t kBytes = size_t{32} << 20;

  explicit Transfer(const Device& device) : device_(device), buffer_(device, kBytes, Buffer::Home::kHost) {}

  // The host buffer. A caller may fill it directly and then copy() parts of it.
  const Region& staging() const { return buffer_.whole(); }
  void copy(const Region& from, const Region& to) const;
  void upload(Bytes from, const Region& to) const;
  void download(const Region& from, std::span<uint8_t> to) const;

 private:
  const Device& device_;
  Buffer buffer_;
};

// Copies from.size bytes.
void record_copy(const Device& device, VkCommandBuffer commands, const Region& from, const Region& to);

}  // namespace shohin::vulkan
