#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/model.h"

namespace shohin {

enum class Place : uint8_t { kCpu, kGpu };

std::string_view name_of(Place place);

// Assigns each sublayer of a model to the CPU or the GPU.
class Placement {
 public:
  // `gpu_layers` puts that many of the last layers on the GPU, like llama.cpp's -ngl, and also the LM head if it
  // exceeds the number of layers. `rules` are then applied from left to right. Without `gpu_layers`, sublayers that no
  // rule names go to `fallback`, unless some rule says gpu, in which case they go to the CPU.
  Placement(const Model& model, std::optional<size_t> gpu_layers, std::string_view rules, Place fallback);
  Placement(const Model& model, std::vector<Place> places);

  Place operator[](size_t sublayer) const { return places_[sublayer]; }
  std::vector<size_t> sublayers_on(Place place) const;
  size_t gpu_layers() const;
  // Rules in the syntax of --place that reproduce this placement.
  const std::string& description() const { return description_; }

 private:
  std::vector<Place> places_;
  std::string description_;
};

}  // namespace shohin
