// Causal grouped-query attention, for all three architectures. With D = head_dim, for the token at position t:
//   x        = RMSNorm(residual)                                   [hidden_size]
//   q        = RoPE(norm(W_q x), t)                                [num_heads][D]
//   k_t      = RoPE(norm(W_k x), t)                                [num_kv_heads][D]
//   v_t      = W_v x                                               [num_kv_heads][D]
//   a[n]     = sum over p <= t of softmax_p(q[n] . k_p[m] / sqrt(D)) v_p[m]
//   output   = W_o (a * sigmoid(gate))                             [hidden_size]
// Query head n uses KV head m = n / (num_heads / num_kv_heads). `norm` is an RMSNorm of each head, which llama omits.
// Only qwen35 has the gate, which W_q produces together with q.
#include <algorithm>
#include <numbers>

#include "reference/linear.h"
#include "reference/sublayer.h"

namespace shohin::reference {
namespace {

// YaRN's factor on the frequency of pair i. Pairs that turn at least 32 times within the original context keep their
// frequency, pairs that turn at most once are slowed by yarn_factor, and a linear ramp joins the two.
double yarn_scale(const Hyperparameters& h, double i) {
  const auto size = static_cast<double>(h.rope_dim);
  // The index of the pair that turns b times within the original context.
  const auto dim = [&](double b) {
    return size * std::log(h.yarn_context / (2 * std::numbers::pi * b)) / (2 * std::log(h.rope_theta));
  };
  const double lo = std::max(0.0, std::floor(dim(32)));
  const double hi = std::min(size - 1, std::ceil(dim(1)));
  const double ramp = std::clamp((i - lo) / std::max(0.001, hi - lo), 0.0, 1.0);
  return (1 - ramp) + ramp / h.yarn_factor;
}

// Rotates each pair (a, b) of the first rope_dim elements by theta = position * rope_theta^(-2i / rope_dim):
//   (a, b) = gain * (a cos(theta) - b sin(theta), a sin(theta) + b cos(theta))
// Pair i is elements (2i, 2i + 1) in llama, and (i, i + rope_dim / 2) in the others.
Vector rope(Vector x, size_t position, const Hyperparameters& h) {
  const bool yarn = h.yarn_factor != 0;
  const double gain = yarn ? 1 + 0.1 * std::log(h.yarn_factor) : 1;
  const bool adjacent = h.architecture == "llama";
  for (size_t i = 0; i < h.rope_dim / 2; ++i) {
    const auto pair = static_cast<double>(i);
    const double theta = static_cast<double>(position) *
                         std::pow(h.rope_theta, -2 * pair / static_cast<double>(h.rope_dim)) *
                         (yarn ? yarn_scale(h, pair) : 1);
    double& first = x.at(adjacent ? 2 * i : i);
    double& second = x.at(adjacent ? 2 * i + 1 : i + h.rope_dim / 2);
    const double turned = gain * (first * std::cos(theta) - second * std::sin(theta));
    second = gain * (first * std::sin(theta) + second * std::cos(theta));
    first = turned;
  }
  return x;
}

// Attention for one query head, q: [D], over positions 0 to `position`. The keys and values of earlier calls are in
// `past`, and those of the current tokens are in `fresh`.
Vector attend(const Vector& q, size_t kv_head, size_t position, const Memory& past, const Memory& fresh) {
  const size_t size = q.size();
  const size_t before = past.keys.size();
  // scores[p] = q . k_p / sqrt(D)
  Vector scores(position + 1);
  for (size_t p = 0; p <= position; ++p) {
    const Vector& k = p < before ? past.keys[p] : fresh.keys[p - before];
    for (size_t i = 0; i < size; ++i) scores[p] += q[i] * k[kv_head * size + i];
    scores[p] /= std::sqrt(static_cast<double>(size));
  }
  // softmax(scores)[p] = exp(scores[p] - top) / total
  const double top = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - top);
  // result = sum over p of softmax(scores)[p] * v_p
  Vector result(size);
  for (size_t p = 0; p <= position; ++p) {
    const Vector& v = p < before ? past.values[p] : fresh.values[p - before];
    for (size_t i = 0; i < size; ++i) result[i] += scores[p] / total * v[kv_head * size + i];
  }
  return result;
}

}  // namespace

Rows attention(const Sublayer& sublayer) {
  const Hyperparameters& h = sublayer.h;
  const size_t size = h.head_dim;
  const bool gated = h.architecture == "qwen35";
  const bool normed = h.architecture != "llama";
  const Vector q_norm = normed ? sublayer.weights("attn_q_norm.weight") : Vector();
  const Vector k_norm = normed ? sublayer.weights("attn_k_norm.weight") : Vector();
  const auto positioned = [&](const Vector& head, const Vector& norm, size_t position) {
    return rope(normed ? sublayer.rms(head, norm) : head, position, h);
  };

  const Rows x = sublayer.normed_input("attn_norm.weight");  // [tokens][hidden_size]
  const Rows k = sublayer.matmul("attn_k.weight", x);        // [tokens][num_kv_heads * D]
  const Rows v = sublayer.matmul("attn_v.weight", x);        // [tokens][num_kv_heads * D]
  // Append k_t and v_t to the KV cache, rounded if the trial models a quantized cache.
  for (size_t t = 0; t < x.size(); ++t) {
    Trial& trial = sublayer.trials[t / sublayer.tokens()];
    Memory& fresh = trial.written;
    fresh.values.push_back(slice(v[t], 0, h.num_kv_heads * size));
    Vector& keys = fresh.keys.emplace_back();
    for (size_t m = 0; m < h.num_kv_heads; ++m) {
      const Vector key =
          positioned(slice(k[t], m * size, size), k_norm, sublayer.past.keys.size() + t % sublayer.tokens());
      keys.insert(keys.end(), key.begin(), key.end());
    }
    if (trial.key_bits != 0) keys = round_to_bits(keys, trial.key_bits, 32);
    if (trial.value_bits != 0) fresh.values.back() = round_to_bits(fresh.values.back(), trial.value_bits, 32);
  }

  // q is [wanted tokens][num_heads * D], or twice as wide with the gate. y is [wanted tokens][num_heads * D].
  const Rows q = sublayer.matmul("attn_q.weight", sublayer.only_wanted(x));
  Rows y(q.size(), Vector(h.num_heads * size));
  spread_over(sublayer.threads, q.size() * h.num_heads, [&](size_t first_item, size_t end) {
    for (size_t item = first_item; item < end; ++item) {
      const size_t t = item / h.num_heads;
      const size_t n = item % h.num_heads;
      const Memory& fresh = sublayer.trials[t / sublayer.wanted.size()].written;
      const size_t position = sublayer.past.keys.size() + sublayer.wanted[t % sublayer.wanted.size()];
      // In a gated model, each head is D elements of q followed by D elements of the gate.
      const size_t first = n * (gated ? 2 * size : size);
      const Vector query = positioned(slice(q[t], first, size), q_norm, position);
      const Vector a = attend(query, n / (h.num_heads / h.num_kv_heads), position, sublayer.past, fresh);
      for (size_t i = 0; i < size; ++i) y[t][n * size + i] = gated ? a[i] * sigmoid(q[t].at(first + size + i)) : a[i];
    }
  });
  return sublayer.matmul("attn_output.weight", y);
}

}  // namespace shohin::reference
