#pragma once

#include <functional>
#include <span>

#include "reference/hyperparameters.h"

// The forward pass in plain loops and double precision, computed directly from the file's packed weights. The engine is
// checked against it, so it shares no arithmetic with the engine.
namespace shohin::reference {

// What a mixer keeps from earlier tokens. Empty members mean the start of a sequence.
struct Memory {
  Rows convolution;  // DeltaNet: the last three inputs, [3][channels], oldest first.
  Rows matrices;     // DeltaNet: the state S of each value head, [num_value_heads][key index * D + value index].
  Rows keys;         // Attention: [position][num_kv_heads * head_dim], like `values`.
  Rows values;
};

// One variant of a computation on the same tokens, such as an exact one and a rounded one. Several trials go through a
// sublayer together, so that its weights are dequantized only once.
struct Trial {
  size_t rounding_group = 0;  // If not 0, every matmul input is first rounded to 8 bits, in groups of this size.
  Rows input;                 // The residual stream, [tokens][hidden_size].
  Rows output;                // For each wanted token, what the sublayer adds to the stream, or the logits.
  Memory written;             // The new DeltaNet state, or the keys and values of these tokens.
  size_t key_bits = 0;        // If not 0, cached keys are rounded to this many bits, in groups of 32.
  size_t value_bits = 0;      // The same for cached values.
  double dither = 0;          // From 0 to 1. Each value gives another draw of the rounding errors.
};

// Sublayers are numbered in the order in which they run. Layer i has its mixer (attention or DeltaNet) at 2i and its
// feed-forward network at 2i + 1, and the LM head comes last.
class Model {
 public:
  // The file must outlive the model.
  Model(const gguf::File& file, size_t threads);

  size_t head_sublayer() const { return 2 * h_.num_layers; }

  Vector embed(int32_t token) const;
  // Runs one sublayer on tokens that follow `past`. All tokens update the state, but only the wanted ones get an
  // output.
  void run_sublayer(size_t sublayer, const Memory& past, std::span<const size_t> wanted, std::span<Trial> trials) const;

  // Runs a whole sequence. Each trial's output ends up as the logits, [tokens][vocab_size]. `after_sublayer` is called
  // with the outputs of each sublayer.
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
