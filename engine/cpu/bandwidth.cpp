#include "cpu/bandwidth.h"

#include <atomic>

#include "platform/bytes.h"
#include "platform/pages.h"
#include "platform/stopwatch.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

std::vector<double> measure_read_bandwidth(const Kernels& kernels, size_t threads, size_t bytes) {
  constexpr size_t kTaskBytes = size_t{2} << 20;
  const size_t tasks = ceil_div(bytes, kTaskBytes);
  const Pages memory(tasks * kTaskBytes, Pages::Use::kStreamed);
  ThreadPool pool(threads);
  // Untouched pages would all map to the kernel's single zero page, which stays in the cache, so write to each one.
  pool.for_each(tasks, [&](size_t task, size_t) { std::memset(memory.data() + task * kTaskBytes, 1, kTaskBytes); });

  std::vector<double> rates;
  std::atomic<uint32_t> kept{0};
  for (int round = 0; round < 2; ++round) {
    for (const size_t distance : {0U, 1024U, 2304U, 4608U}) {
      const Stopwatch watch;
      pool.for_each(tasks, [&](size_t task, size_t) {
        kept ^= kernels.read_memory(memory.data() + task * kTaskBytes, kTaskBytes, distance);
      });
      rates.push_back(static_cast<double>(memory.size()) / watch.seconds());
    }
  }
  return rates;
}

}  // namespace shohin::cpu
