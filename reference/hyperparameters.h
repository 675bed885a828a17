#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gguf/file.h"
#include "reference/weights.h"

namespace shohin::reference {

// The reference reads these itself instead of using the engine's Config. A shared misreading would pass the parity
// checks.
struct Hyperparameters {
  explicit Hyperparameters(const gguf::File& file);

  std::string architecture;
  size_t num_layers = 0;
  double rms_norm_eps = 0;

  size_t num_heads = 0;
  size_t num_kv_heads = 0;
  size_t head_dim = 0;
  size_t rope_dim = 0;
  double rope_theta = 0;
  double yarn_factor = 0;  // 0 without YaRN.
  double yarn_context = 0;

  std::vector<bool> is_deltanet;  // One entry per layer.
  size_t state_size = 0;
  size_t num_key_heads = 0;
  size_t num_value_heads = 0;

  size_t hadamard_block = 0;
  std::set<std::string, std::less<>> rotated_weights;
  bool rotated_embedding = false;
  bool grouped_value_heads = false;
  std::map<size_t, Vector> signs;  // The Hadamard sign vector for each width. If the map is empty, all signs are +1.
};

}  // namespace shohin::reference
