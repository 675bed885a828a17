#pragma once

#include <span>
#include <string_view>

#include "gguf/types.h"

namespace shohin::synth {

struct Shape {
  std::string_view name;
  std::string_view architecture;
  size_t num_layers = 0;
  size_t hidden_size = 0;
  size_t intermediate_size = 0;
  size_t num_heads = 0;
  size_t num_kv_heads = 0;
  size_t head_dim = 0;
  size_t vocab_size = 0;
  size_t context = 0;
  float rope_theta = 0;
  bool tied = false;
  gguf::Type type = gguf::Type::kQ1_0;  // The default weight type.

  // qwen35
  size_t num_key_heads = 0;
  size_t num_value_heads = 0;
  size_t state_size = 128;
  size_t hadamard_block = 0;                // 0 if not rotated.
  gguf::Type gate_type = gguf::Type::kF32;  // The type of ssm_alpha and ssm_beta in a rotated model.

  // qwen3
  size_t yarn_context = 0;
};

// The published shapes, and small ones with the same pitfalls for tests.
std::span<const Shape> shapes();
const Shape& shape_named(std::string_view name);
gguf::Type type_named(std::string_view name);

}  // namespace shohin::synth
