#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/model.h"

namespace shohin {

enum class Place : uint8_t { kCpu, kGpu };

std::string_view name_of(Place place);

// A place for each block of a model.
class Placement {
 public:
  // `gpu_layers` puts the last layers on the GPU, and the head too if it is more than there are. `rules` then change
  // that from left to right. Without `gpu_layers`, blocks that no rule names go to `fallback`, unless some rule says
  // gpu: then the rules are taken to list what the GPU gets.
  Placement(const Model& model, std::optional<size_t> gpu_layers, std::string_view rules, Place fallback);
  Placement(const Model& model, std::vector<Place> places);

  Place operator[](size_t sublayer) const { return places_[sublayer]; }
  std::vector<size_t> sublayers_on(Place place) const;
  size_t gpu_layers() const;
  // As rules that give this placement.
  const std::string& description() const { return description_; }

 private:
  std::vector<Place> places_;
  std::string description_;
};

}  // namespace shohin
