#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gguf/file.h"

namespace shohin {

using Token = int32_t;

// DeltaNet's convolution covers the current token and the three before it.
constexpr size_t kConvKernelSize = 4;
constexpr size_t kMaxAttentionHeadDim = 256;
constexpr size_t kMaxDeltaNetHeadDim = 128;

struct RopeConfig {
  size_t dimensions = 0;        // RoPE rotates the first this many elements of each head.
  bool adjacent_pairs = false;  // If set, the pairs are (2i, 2i + 1) instead of (i, i + dimensions / 2).
  std::vector<double> frequencies;
  double amplitude = 1;

  // Writes the cosine and the sine of each pair's angle, interleaved. The angle is computed in double precision,
  // because a float is too coarse at large positions.
  void fill(size_t position, std::span<float> cosines_and_sines) const;
};

struct DeltaNetConfig {
  size_t head_dim = 0;
  size_t num_key_heads = 0;
  size_t num_value_heads = 0;

  size_t channels() const { return (2 * num_key_heads + num_value_heads) * head_dim; }
  size_t width() const { return num_value_heads * head_dim; }
  // A value head's state is its matrix, followed by the convolution's past inputs as [tap][q, k, v][head_dim]. Heads
  // that share q and k each keep their own copy of that history, so that they can run independently.
  size_t head_state_floats() const { return head_dim * head_dim + (kConvKernelSize - 1) * 3 * head_dim; }
};

struct AttentionConfig {
  size_t head_dim = 0;
  size_t num_heads = 0;
  size_t num_kv_heads = 0;
  bool gated = false;  // If set, each query head in attn_q is followed by an output gate of the same size.
  bool normalizes_heads = false;
  RopeConfig rope;

  size_t width() const { return num_heads * head_dim; }
  size_t kv_width() const { return num_kv_heads * head_dim; }
  size_t query_stride() const { return gated ? 2 * head_dim : head_dim; }
  size_t query_rows() const { return num_heads * query_stride(); }
};

struct Config {
  std::string architecture;
  size_t num_layers = 0;  // Not counting the multi-token prediction (MTP) layers, which are not run.
  size_t num_mtp_layers = 0;
  size_t hidden_size = 0;
  size_t intermediate_size = 0;
  size_t vocab_size = 0;
  size_t context_length = 0;
  float rms_norm_eps = 0;
  std::vector<bool> recurrent;  // For each layer, true for DeltaNet and false for attention.
  DeltaNetConfig deltanet;
  AttentionConfig attention;
};

Config read_config(const gguf::File& file);

}  // namespace shohin
