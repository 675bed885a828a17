// The attention mixer of all three architectures.
#include <algorithm>
#include <numbers>

#include "reference/block.h"
#include "reference/linear.h"

namespace shohin::reference {
namespace {

// How far YaRN slows pair i down.
double yarn_scale(const Hyperparameters& h, double i) {
  const auto size = static_cast<double>(h.rope_size);
  const auto dim = [&](double b) {
    return size * std::log(h.yarn_context / (2 * std::numbers::pi * b)) / (2 * std::log(h.rope_base));
  };
  const double lo = std::max(0.0, std::floor(dim(32)));
  const double hi = std::min(size - 1, std::ceil(dim(1)));
  const double ramp = std::clamp((i - lo) / std::max(0.001, hi - lo), 0.0, 1.0);
  return (1 - ramp) + ramp / h.yarn_factor;
}

Vector rope(Vector x, size_t position, const Hyperparameters& h) {
  const bool yarn = h.yarn_factor != 0;
  const double gain = yarn ? 1 + 0.1 * std::log(h.yarn_factor) : 1;
  const bool adjacent = h.architecture == "llama";
  for (size_t i = 0; i < h.rope_size / 2; ++i) {
    const auto pair = static_cast<double>(i);
    const double theta = static_cast<double>(position) *
                         std::pow(h.rope_base, -2 * pair / static_cast<double>(h.rope_size)) *
                         (yarn ? yarn_scale(h, pair) : 1);
    double& first = x.at(adjacent ? 2 * i : i);
    double& second = x.at(adjacent ? 2 * i + 1 : i + h.rope_size / 2);
    const double turned = gain * (first * std::cos(theta) - second * std::sin(theta));
    second = gain * (first * std::sin(theta) + second * std::cos(theta));
    first = turned;
  }
  return x;
}

// softmax(q . k / sqrt(D)) applied to v, over positions 0 to `position`: first those of `past`, then those of `fresh`.
Vector attend(const Vector& q, size_t kv_head, size_t position, const Memory& past, const Memory& fresh) {
  const size_t size = q.size();
  const size_t before = past.keys.size();
  Vector scores(position + 1);
  for (size_t p = 0; p <= position; ++p) {
    const Vector& k = p < before ? past.keys[p] : fresh.keys[p - before];
    for (size_t i = 0; i < size; ++i) scores[p] += q[i] * k[kv_head * size + i];
    scores[p] /= std::sqrt(static_cast<double>(size));
  }
  const double top = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - top);
  Vector result(size);
  for (size_t p = 0; p <= position; ++p) {
    const Vector& v = p < before ? past.values[p] : fresh.values[p - before];
    for (size_t i = 0; i < size; ++i) result[i] += scores[p] / total * v[kv_head * size + i];
  }
  return result;
}

}  // namespace

Rows attention(const Block& block) {
  const Hyperparameters& h = block.h;
  const size_t size = h.head_size;
  const bool gated = h.architecture == "qwen35";
  const bool normed = h.architecture != "llama";
  const Vector q_norm = normed ? block.weights("attn_q_norm.weight") : Vector();
  const Vector k_norm = normed ? block.weights("attn_k_norm.weight") : Vector();
  const auto positioned = [&](const Vector& head, const Vector& norm, size_t position) {
    return rope(normed ? block.rms(head, norm) : head, position, h);
  };

  const Rows x = block.normed_input("attn_norm.weight");
  const Rows k = block.product("attn_k.weight", x);
  const Rows v = block.product("attn_v.weight", x);
  for (size_t t = 0; t < x.size(); ++t) {
    Trial& trial = block.trials[t / block.tokens()];
    Memory& fresh = trial.written;
    fresh.values.push_back(slice(v[t], 0, h.kv_heads * size));
    Vector& keys = fresh.keys.emplace_back();
    for (size_t m = 0; m < h.kv_heads; ++m) {
      const Vector key = positioned(slice(k[t], m * size, size), k_norm, block.past.keys.size() + t % block.tokens());
      keys.insert(keys.end(), key.begin(), key.end());
    }
    if (trial.key_bits != 0) keys = round_to_bits(keys, trial.key_bits, 32);
    if (trial.value_bits != 0) fresh.values.back() = round_to_bits(fresh.values.back(), trial.value_bits, 32);
  }

  const Rows q = block.product("attn_q.weight", block.only_wanted(x));
  Rows y(q.size(), Vector(h.query_heads * size));
  spread_over(block.threads, q.size() * h.query_heads, [&](size_t first_item, size_t end) {
    for (size_t item = first_item; item < end; ++item) {
      const size_t t = item / h.query_heads;
      const size_t n = item % h.query_heads;
      const Memory& fresh = block.trials[t / block.wanted.size()].written;
      const size_t position = block.past.keys.size() + block.wanted[t % block.wanted.size()];
      // With a gate, each head is D values of q and then D values of gate.
      const size_t first = n * (gated ? 2 * size : size);
      const Vector query = positioned(slice(q[t], first, size), q_norm, position);
      const Vector a = attend(query, n / (h.query_heads / h.kv_heads), position, block.past, fresh);
      for (size_t i = 0; i < size; ++i) y[t][n * size + i] = gated ? a[i] * sigmoid(q[t].at(first + size + i)) : a[i];
    }
  });
  return block.product("attn_output.weight", y);
}

}  // namespace shohin::reference
