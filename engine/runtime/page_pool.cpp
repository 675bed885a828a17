#include "runtime/page_pool.h"

#include <numeric>
#include <utility>

namespace shohin {

// Low pages are allocated first and freed pages are reused first, so memory that is never needed is never touched.
PagePool::PagePool(size_t pages) : references_(pages), free_(pages) { std::iota(free_.rbegin(), free_.rend(), 0); }

uint32_t PagePool::take() {
  const uint32_t page = free_.at(free_.size() - 1);
  free_.pop_back();
  references_[page] = 1;
  return page;
}

void PagePool::release(uint32_t page) {
  if (--references_[page] == 0) free_.push_back(page);
}

PageList::PageList(const PageList& other) : pool_(other.pool_), pages_(other.pages_) {
  for (const uint32_t page : pages_) ++pool_->references_[page];
}

PageList::PageList(PageList&& other) noexcept
    : pool_(std::move(other.pool_)), pages_(std::exchange(other.pages_, {})) {}

PageList& PageList::operator=(PageList other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(pages_, other.pages_);
  return *this;
}

void PageList::replace_last() { pool_->release(std::exchange(pages_.back(), pool_->take())); }

void PageList::shorten(size_t pages) {
  for (; pages_.size() > pages; pages_.pop_back()) pool_->release(pages_.back());
}

}  // namespace shohin
