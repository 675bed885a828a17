#pragma once

#include <functional>
#include <span>

#include "reference/hyperparameters.h"

// The forward pass in plain loops and double precision, straight from the packed weights.
namespace shohin::reference {

// What a mixer remembers. Empty members stand for the start of a sequence.
struct Memory {
  Rows convolution;  // DeltaNet: the last three inputs, oldest first.
  Rows matrices;     // DeltaNet: for each value head, [key index][value index].
  Rows keys;         // Attention: for each position, all KV heads.
  Rows values;
};

// One way of computing the same tokens. Several go through a block together, so that its weights are decoded once.
struct Trial {
  size_t rounding_group = 0;  // If not 0, the input of every product is first rounded to 8 bits in such groups.
  Rows input;                 // The residual stream at each token.
  Rows output;                // At each wanted token, what the block adds to it. From the head, the logits.
  Memory written;             // The DeltaNet state afterwards, or these tokens' keys and values.
  size_t key_bits = 0;        // If not 0, keys are stored in so many bits, in groups of 32,
  size_t value_bits = 0;      // and so are values.
};

// Blocks are numbered as they run: mixer and feed-forward of layer 0, of layer 1 and so on, and last the head.
class Model {
 public:
  // The file outlives the model.
  Model(const gguf::File& file, size_t threads);

  size_t head_sublayer() const { return 2 * h_.num_layers; }

  Vector embed(int32_t token) const;
  // The tokens follow `past`. All of them move the state on; only the wanted ones get an output.
  void run_sublayer(size_t sublayer, const Memory& past, std::span<const size_t> wanted, std::span<Trial> trials) const;

  // A whole sequence. Each trial's output becomes the logits of every position. `after_sublayer` sees each block's
  // outputs.
  using AfterSublayer = std::function<void(size_t sublayer, std::span<const Trial> trials)>;
  void forward(std::span<const int32_t> tokens, std::span<Trial> trials,
               const AfterSublayer& after_sublayer = {}) const;
  Rows logits(std::span<const int32_t> tokens, const AfterSublayer& after_sublayer = {}) const;

 private:
  const gguf::File& file_;
  Hyperparameters h_;
  size_t threads_;
};

}  // namespace shohin::reference
