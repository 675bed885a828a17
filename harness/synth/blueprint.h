#pragma once

#include <optional>

#include "gguf/header_writer.h"
#include "harness/synth/shape.h"

namespace shohin::synth {

struct Options {
  Shape shape;
  std::optional<gguf::Type> type;
  size_t num_layers = 0;  // 0 means all the layers of the shape.
  uint64_t seed = 0;
  bool outliers = false;  // A few channels of every matmul's input are 100 times as large as the rest.
  bool mtp = false;       // With an MTP block, as in Bonsai 2.5's -mtp files.
};

// How a tensor is filled. A vector lists its values; a matrix is random.
struct Filling {
  std::vector<float> values;
  float rms = 0;
  std::vector<size_t> outlier_rows;
};

// A random model that behaves like a trained one: each sublayer's output has an RMS of about 1, decay rates range from
// a few tokens to many thousands, and attention and logits are peaked.
struct Blueprint {
  gguf::Header header;
  std::vector<Filling> fillings;  // For each tensor.
  uint64_t seed = 0;
};

constexpr float kOutlierGain = 100;
// Set in every synthetic file, so that results can say which weights they came from.
constexpr const char* kSyntheticKey = "shohin.synthetic";

Blueprint make_blueprint(const Options& options);

}  // namespace shohin::synth
