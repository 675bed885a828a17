#pragma once

#include "harness/parity/mixer_memory.h"
#include "harness/parity/parity.h"

namespace shohin::parity {

// One batch, and which of its sublayers and tokens the reference recomputes.
struct Scenario {
  struct Part {
    size_t slot = 0;
    size_t tokens = 0;
  };

  std::string name;
  std::vector<Part> parts;
  // For each sublayer, the number of tokens per part whose outputs are compared. Unless it is 0, the recurrent state
  // and the KV cache are compared for all tokens.
  std::vector<size_t> compared_tokens;
};

// Runs scenarios through the engine with a tap after every sublayer, and collects each sublayer's errors and limits.
class SublayerComparison {
 public:
  // The limit is kExactLimit for an engine in exact mode. Otherwise it is kNoiseMultiple times the error that the
  // reference makes when it rounds its own activations to 8 bits, and at least kLimitFloor.
  static constexpr double kExactLimit = 1e-4;
  static constexpr double kNoiseMultiple = 3;
  static constexpr double kLimitFloor = 2e-3;
  // A state that is just over its limit is judged again, with the rounding error averaged over this many trials.
  static constexpr size_t kCloseCallDraws = 8;

  SublayerComparison(const Pair& pair, std::string name) : pair_(pair), check_{.name = std::move(name)} {}

  void run(const Scenario& scenario);
  // If the check fails, its reason names the first sublayer that is over its limit.
  results::Check finish(std::string coverage);

 private:
  struct Sequence;

  std::vector<Parts> run_reference(size_t sublayer, const Sequence& sequence,
                                   std::vector<reference::Trial> trials) const;
  double typical_rounding_error(size_t sublayer, const Sequence& sequence, size_t part,
                                const reference::Vector& truth) const;
  void compare_embedding(const Sequence& sequence, std::span<const float> residual);
  void compare_sublayer(size_t sublayer, const Sequence& sequence, const reference::Rows& outputs, double output_slack);
  void compare_added(size_t sublayer, const Sequence& sequence, std::span<const float> residual);
  void record(size_t order, std::string_view sublayer, const Sequence& sequence, std::string_view part, double error,
              double limit);

  const Pair& pair_;
  results::Check check_;
  std::vector<size_t> sample_order_;  // For each sample, its sublayer's place in the forward pass.
};

// |actual - expected| / |expected|. NaN on either side gives NaN.
double relative_error(std::span<const double> actual, std::span<const double> expected);

}  // namespace shohin::parity
