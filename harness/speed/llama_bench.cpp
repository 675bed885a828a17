#include "harness/speed/llama_bench.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "results/statistics.h"

namespace shohin::speed {

nlohmann::ordered_json to_llama_bench(const Model& model, const Measurements& measurements, const results::Run& run) {
  const Plan& plan = measurements.plan;
  auto records = nlohmann::ordered_json::array();
  for (const Test& test : measurements.tests) {
    std::vector<int64_t> nanoseconds;
    nanoseconds.reserve(test.seconds.size());
    for (const double seconds : test.seconds) nanoseconds.push_back(std::llround(1e9 * seconds));
    records.push_back(
        {{"build_commit", run.conditions.at("shohin.commit")},
         {"build_number", 0},
         {"cpu_info", run.conditions.at("machine.cpu")},
         {"gpu_info", plan.gpu ? plan.gpu->device.name : ""},
         {"backends", plan.gpu ? "Vulkan" : "CPU"},
         {"model_filename", model.file().name()},
         {"model_type", fmt::format("{} {}", model.config().architecture, gguf::info(model.main_type()).name)},
         {"model_size", model.tensor_bytes()},
         {"model_n_params", model.parameters()},
         {"n_batch", plan.cache_config.max_batch_tokens},
         {"n_ubatch", plan.cache_config.max_batch_tokens},
         {"n_threads", plan.threads},
         {"type_k", name_of(plan.cache_config.keys)},
         {"type_v", name_of(plan.cache_config.values)},
         {"n_gpu_layers", plan.placement.gpu_layers()},
         {"flash_attn", 1},
         {"n_prompt", test.prompt},
         {"n_gen", test.generation},
         {"n_depth", test.depth},
         {"test_time", run.started},
         {"avg_ns", std::llround(1e9 * results::mean(test.seconds))},
         {"stddev_ns", std::llround(1e9 * results::standard_deviation(test.seconds))},
         {"avg_ts", results::mean(test.rates())},
         {"stddev_ts", results::standard_deviation(test.rates())},
         {"samples_ns", nanoseconds},
         {"samples_ts", test.rates()}});
  }
  return records;
}

}  // namespace shohin::speed
