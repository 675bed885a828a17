#pragma once

#include <cstddef>
#include <cstdint>

namespace shohin {

// Zeroed, page-aligned memory from mmap. It becomes resident only as it is touched.
class Pages {
 public:
  // kStreamed memory uses huge pages. kSparse memory does not, because they would make its unused parts resident.
  enum class Use : uint8_t { kStreamed, kSparse };

  Pages() = default;
  Pages(size_t bytes, Use use);
  Pages(Pages&& other) noexcept;
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  template <class T = uint8_t>
  T* data() const {
    return static_cast<T*>(address_);
  }
  size_t size() const { return size_; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace shohin
