#pragma once

#include <vector>

#include "cpu/kernels.h"

namespace shohin::cpu {

// Bytes a second in each of several passes over `bytes` of memory, with different prefetching.
std::vector<double> measure_read_bandwidth(const Kernels& kernels, size_t threads, size_t bytes);

}  // namespace shohin::cpu
