#pragma once

#include "platform/bytes.h"
#include "platform/signal_list.h"

namespace shohin {

// Reading a mapped page of a file that has been truncated normally kills the process with SIGBUS. While a guard exists,
// the whole mapping is replaced with zeros instead, so a reader must check faulted() before trusting what it read. A
// fault at any other address goes to the previous handler.
class FaultGuard {
 public:
  struct Range {
    std::atomic<const uint8_t*> start = nullptr;
    std::atomic<size_t> size = 0;
    std::atomic<bool> faulted = false;
  };

  explicit FaultGuard(Bytes mapping);
  FaultGuard(const FaultGuard&) = delete;
  FaultGuard& operator=(const FaultGuard&) = delete;
  ~FaultGuard();

  bool faulted() const { return range_.faulted; }

 private:
  SignalList<Range>::Entry& range_;
};

}  // namespace shohin
