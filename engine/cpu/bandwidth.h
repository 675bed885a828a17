#pragma once

#include <vector>

#include "cpu/kernels.h"

namespace shohin::cpu {

// Reads `bytes` of memory several times with different prefetch distances, and returns each pass's bytes per second.
std::vector<double> measure_read_bandwidth(const Kernels& kernels, size_t threads, size_t bytes);

}  // namespace shohin::cpu
