#pragma once

#include <nlohmann/json_fwd.hpp>

#include "harness/speed/bench.h"

namespace shohin::speed {

// One record for each test, under llama-bench's field names.
nlohmann::ordered_json to_llama_bench(const Model& model, const Measurements& measurements, const results::Run& run);

}  // namespace shohin::speed
