#pragma once

#include <cmath>

#include "reference/model.h"

namespace shohin::reference {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu(double x) { return x * sigmoid(x); }

// Returns `count` elements of x, starting at `first`.
Vector slice(const Vector& x, size_t first, size_t count);
// Multiplies x element by element by the Hadamard sign vector of its width.
Vector times_signs(Vector x, const Hyperparameters& h);

// The inputs and shared operations of one sublayer's computation. A Rows value holds the tokens of the first trial,
// then those of the second, and so on.
struct Sublayer {
  const gguf::File& file;
  const Hyperparameters& h;
  size_t threads;
  std::string prefix;  // The prefix of its tensors' names, such as "blk.3.".
  const Memory& past;
  std::span<const size_t> wanted;
  std::span<Trial> trials;

  size_t tokens() const { return trials.front().input.size(); }
  Vector weights(const std::string& name) const;
  bool is_rotated(const std::string& name) const { return h.rotated_weights.contains(prefix + name); }

  // RMSNorm(x) = weight * x / sqrt(mean(x^2) + epsilon)
  Vector rms(Vector x, const Vector& weight) const;
  // Applies RMSNorm, with the named weights, to the inputs of all trials.
  Rows normed_input(const std::string& norm) const;
  Rows only_wanted(const Rows& rows) const;
  // Computes W x for each row x, or W H(signs * x) if the file stores W rotated.
  Rows matmul(const std::string& name, Rows x) const;
};

Rows deltanet(const Sublayer& sublayer);
Rows attention(const Sublayer& sublayer);

}  // namespace shohin::reference
