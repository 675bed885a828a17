#pragma once

#include "model/timing_file.h"
#include "vulkan/sublayer_dispatches.h"

namespace shohin::vulkan {

// Chooses the matmul kernels for a bucket of batch sizes when it is first used, by timing them on the model's own
// matrices.
class Tuner {
 public:
  Tuner(const Target& target, const Device& device, Pipelines& pipelines, const DeviceModel& device_model,
        ThreadPool& pool);

  // Chooses for the head, or else for all the other sublayers. It may overwrite the workspace.
  const KernelChoice& choose(size_t rows, bool head);
  bool measures() const { return file_.has_value(); }

 private:
  struct Options {
    std::vector<TileConfig> configs;
    size_t matrices = 0;
  };

  std::vector<Family> families_for(size_t rows) const;
  std::vector<Dispatch> matmuls(const KernelChoice& choice, bool head) const;
  std::map<std::string, Options> options_of(size_t rows, Family family, bool head) const;
  void measure(size_t rows, Family family, bool head, const std::map<std::string, Options>& options);
  std::pair<KernelChoice, double> best_of(size_t rows, Family family, bool head);

  const Device& device_;
  Pipelines& pipelines_;
  const DeviceModel& device_model_;
  ThreadPool& pool_;
  size_t fixed_tile_config_;
  std::optional<TimingFile> file_;  // None if tuning is off.
  std::map<std::pair<size_t, bool>, KernelChoice> choices_;
};

}  // namespace shohin::vulkan
