#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace shohin {

// The allocator and reference counts of KV pages. A page number refers to that page in every attention sublayer.
class PagePool {
 public:
  explicit PagePool(size_t pages);
  size_t free_pages() const { return free_.size(); }

 private:
  friend class PageList;

  uint32_t take();
  void release(uint32_t page);

  std::vector<uint32_t> references_;
  std::vector<uint32_t> free_;
};

// A sequence's page table. A copy shares the same pages.
class PageList {
 public:
  explicit PageList(std::shared_ptr<PagePool> pool) : pool_(std::move(pool)) {}
  PageList(const PageList& other);
  PageList(PageList&& other) noexcept;
  PageList& operator=(PageList other) noexcept;
  ~PageList() { clear(); }

  std::span<const uint32_t> pages() const { return pages_; }
  bool belongs_to(const PagePool& pool) const { return pool_.get() == &pool; }
  bool last_is_shared() const { return !pages_.empty() && pool_->references_[pages_.back()] > 1; }

  // These two need a free page in the pool.
  void append() { pages_.push_back(pool_->take()); }
  void replace_last();
  void shorten(size_t pages);
  void clear() { shorten(0); }

 private:
  std::shared_ptr<PagePool> pool_;
  std::vector<uint32_t> pages_;
};

}  // namespace shohin
