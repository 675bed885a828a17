#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gguf/file.h"

namespace shohin {

using Token = int32_t;

// The convolution of a DeltaNet mixer sees the current token and the three before it.
constexpr size_t kConvolutionTaps = 4;
constexpr size_t kMaxAttentionHeadSize = 256;
constexpr size_t kMaxDeltaNetHeadSize = 128;

struct RopeConfig {
  size_t dimensions = 0;        // Of each head, from its start.
  bool adjacent_pairs = false;  // Pairs are (2i, 2i + 1), not (i, i + dimensions / 2).
  std::vector<double> frequencies;
  double amplitude = 1;

  // Writes the cosine and sine of each pair's angle, side by side. The angle is formed in double, as floats lose it at
  // depth.
  void fill(size_t position, std::span<float> cosines_and_sines) const;
};

struct DeltaNetConfig {
  size_t head_size = 0;
  size_t key_heads = 0;
  size_t value_heads = 0;

  size_t channels() const { return (2 * key_heads + value_heads) * head_size; }
  size_t width() const { return value_heads * head_size; }
  // A value head keeps its matrix, then [tap][q, k, v] of the convolution's past inputs. Heads that share q and k each
  // keep a copy of them, so that no head waits for another.
  size_t head_state_floats() const { return head_size * head_size + (kConvolutionTaps - 1) * 3 * head_size; }
};

struct AttentionConfig {
  size_t head_size = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  bool gated = false;  // Each head of attn_q is followed by its gate.
  bool normalizes_heads = false;
  RopeConfig rope;

  size_t width() const { return heads * head_size; }
  size_t kv_width() const { return kv_heads * head_size; }
  size_t query_stride() const { return gated ? 2 * head_size : head_size; }
  size_t query_rows() const { return heads * query_stride(); }
};

struct Config {
  std::string architecture;
  size_t layers = 0;  // Without MTP blocks.
  size_t mtp_layers = 0;
  size_t embedding = 0;
  size_t feed_forward = 0;
  size_t vocabulary = 0;
  size_t context_length = 0;
  float epsilon = 0;
  std::vector<bool> recurrent;  // For each layer: DeltaNet, or else attention.
  DeltaNetConfig deltanet;
  AttentionConfig attention;
};

Config read_config(const gguf::File& file);

}  // namespace shohin
