#pragma once

#include <algorithm>

#include "vulkan/buffer.h"

namespace shohin::vulkan {

// The pages of the KV cache. Their device memory is allocated when they are first used. A page holds the keys and
// values of kPageTokens positions for every attention layer, and shaders find it by its address.
class KvPages {
 public:
  KvPages(const Device& device, size_t page_bytes, size_t count)
      : device_(device), page_bytes_(page_bytes), count_(count) {}

  Region page(size_t index) {
    if (page_bytes_ == 0) return {};
    const size_t together = ceil_div(kGrowthBytes, page_bytes_);
    while (chunks_.size() <= index / together) {
      const size_t pages = std::min(together, count_ - chunks_.size() * together);
      chunks_.emplace_back(device_, pages * page_bytes_, Buffer::Home::kDevice);
    }
    return chunks_[index / together].whole().part(index % together * page_bytes_, page_bytes_);
  }

 private:
  // Pages are allocated this many bytes at a time, because drivers allow only a few thousand allocations.
  static constexpr size_t kGrowthBytes = size_t{32} << 20;

  const Device& device_;
  size_t page_bytes_;
  size_t count_;
  std::vector<Buffer> chunks_;
};

}  // namespace shohin::vulkan
