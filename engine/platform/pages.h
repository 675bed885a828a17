#pragma once

#include <cstddef>
#include <cstdint>

namespace shohin {

// Zeroed, page-aligned memory straight from the system, which becomes resident as it is touched.
class Pages {
 public:
  // Huge pages suit memory that is streamed whole. They would make sparsely used memory resident early.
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
