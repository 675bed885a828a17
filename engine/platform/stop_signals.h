#pragma once

#include <csignal>

namespace shohin {

// While this object exists, SIGINT and SIGTERM are counted instead of ending the process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  int count() const;

 private:
  struct sigaction earlier_interrupt_{};
  struct sigaction earlier_terminate_{};
};

}  // namespace shohin
