#include "platform/pages.h"

#include <sys/mman.h>

#include <utility>

#include "platform/bytes.h"
#include "platform/fail.h"

namespace shohin {

Pages::Pages(size_t bytes, [[maybe_unused]] Use use) : size_(bytes) {
  if (bytes == 0) return;
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) fail("out of memory: the system refused {}", format_bytes(bytes));
  address_ = address;
#ifdef MADV_HUGEPAGE
  madvise(address_, bytes, use == Use::kStreamed ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

Pages::Pages(Pages&& other) noexcept { *this = std::move(other); }

Pages& Pages::operator=(Pages&& other) noexcept {
  std::swap(address_, other.address_);
  std::swap(size_, other.size_);
  return *this;
}

Pages::~Pages() {
  if (address_ != nullptr) munmap(address_, size_);
}

}  // namespace shohin
