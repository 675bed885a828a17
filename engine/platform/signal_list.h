#pragma once

#include <atomic>

namespace shohin {

// A lock-free list that a signal handler can walk while other threads add and release entries. Entries are never freed;
// a released entry is reused by the next call of take().
template <class Content>
class SignalList {
 public:
  struct Entry : Content {
    std::atomic<bool> taken = true;
    Entry* next = nullptr;
  };

  Entry& take() {
    for (Entry* entry = first_; entry != nullptr; entry = entry->next) {
      if (!entry->taken.exchange(true)) return *entry;
    }
    auto* entry = new Entry;
    entry->next = first_;
    while (!first_.compare_exchange_weak(entry->next, entry)) {
    }
    return *entry;
  }

  Entry* first() const { return first_; }

 private:
  std::atomic<Entry*> first_ = nullptr;
};

}  // namespace shohin
