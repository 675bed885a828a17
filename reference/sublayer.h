#pragma once

#include <cmath>

#include "reference/model.h"

namespace shohin::reference {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu(double x) { return x * sigmoid(x); }

// Values first to first + count.
Vector slice(const Vector& x, size_t first, size_t count);
Vector times_signs(Vector x, const Hyperparameters& h);

// One block at work. Rows hold the tokens of the first trial, then as many of the second, and so on.
struct Sublayer {
  const gguf::File& file;
  const Hyperparameters& h;
  size_t threads;
  std::string prefix;  // Of its tensors' names.
  const Memory& past;
  std::span<const size_t> wanted;
  std::span<Trial> trials;

  size_t tokens() const { return trials.front().input.size(); }
  Vector weights(const std::string& name) const;
  bool is_rotated(const std::string& name) const { return h.rotated_weights.contains(prefix + name); }

  // weight * x / sqrt(mean(x^2) + epsilon)
  Vector rms(Vector x, const Vector& weight) const;
  // The trials' inputs under this norm.
  Rows normed_input(const std::string& norm) const;
  Rows only_wanted(const Rows& rows) const;
  // W . x, or W . H(signs * x) if the file stores W rotated.
  Rows matmul(const std::string& name, Rows x) const;
};

Rows deltanet(const Sublayer& sublayer);
Rows attention(const Sublayer& sublayer);

}  // namespace shohin::reference
