// Gated DeltaNet, the linear attention of qwen35. With D = state_size, each value head keeps a state S of shape [D][D].
// For each token:
//   x        = RMSNorm(residual)                                   [hidden_size]
//   q, k, v  = silu(conv(W_qkv x))                                 [num_key_heads][D] twice, [num_value_heads][D]
//   decay    = exp(a * softplus(W_alpha x + dt))                   [num_value_heads]
//   beta     = sigmoid(W_beta x)                                   [num_value_heads]
// then for each value head, with q and k scaled to unit length:
//   S        = decay * S
//   S        = S + beta * k (v - S^T k)^T                          [D][D]
//   o        = S^T q / sqrt(D)                                     [D]
// and over all heads:
//   output   = W_out (RMSNorm(o) * silu(W_gate x))                 [hidden_size]
#include "reference/sublayer.h"

namespace shohin::reference {
namespace {

// softplus(x) = log(1 + e^x). Like PyTorch, this returns x itself above 20.
double softplus(double x) { return x > 20 ? x : std::log1p(std::exp(x)); }

// x / sqrt(sum(x^2) + epsilon)
Vector l2(Vector x, double epsilon) {
  double squares = 0;
  for (const double value : x) squares += value * value;
  for (double& value : x) value /= std::sqrt(squares + epsilon);
  return x;
}

// A depthwise causal convolution: c[channel] = silu(sum over i < 4 of taps[channel][i] * m_(t - 3 + i)[channel]).
// `history` holds the three previous inputs m, oldest first.
Vector convolve(const Vector& taps, Rows& history, const Vector& m) {
  history.push_back(m);
  Vector c(m.size());
  for (size_t channel = 0; channel < c.size(); ++channel) {
    double sum = 0;
    for (size_t i = 0; i < 4; ++i) sum += taps.at(4 * channel + i) * history[i][channel];
    c[channel] = silu(sum);
  }
  history.erase(history.begin());
  return c;
}

// One step of one head. state[a * D + b] is S[a][b], where a is the key index and b is the value index. S^T k uses the
// state after the decay, and the output uses the state after the update.
Vector delta_rule(Vector& state, const Vector& q, const Vector& k, const Vector& v, double decay, double beta) {
  const size_t size = q.size();
  // S = decay * S
  for (double& value : state) value *= decay;
  // recalled = S^T k
  Vector recalled(size);
  for (size_t a = 0; a < size; ++a) {
    for (size_t b = 0; b < size; ++b) recalled[b] += state[a * size + b] * k[a];
  }
  // S = S + beta * k (v - recalled)^T, and o = S^T q / sqrt(D)
  Vector o(size);
  for (size_t a = 0; a < size; ++a) {
    for (size_t b = 0; b < size; ++b) {
      state[a * size + b] += k[a] * beta * (v[b] - recalled[b]);
      o[b] += state[a * size + b] * q[a];
    }
  }
  for (double& value : o) value /= std::sqrt(static_cast<double>(size));
  return o;
}

}  // namespace

Rows deltanet(const Sublayer& sublayer) {
  const Hyperparameters& h = sublayer.h;
  const size_t size = h.state_size;
  const Rows x = sublayer.normed_input("attn_norm.weight");   // [tokens][hidden_size]
  const Rows m = sublayer.matmul("attn_qkv.weight", x);       // [tokens][(2 * num_key_heads + num_value_heads) * D]
  const Rows alpha = sublayer.matmul("ssm_alpha.weight", x);  // [tokens][num_value_heads]
  const Rows beta = sublayer.matmul("ssm_beta.weight", x);    // [tokens][num_value_heads]
  const Vector taps = sublayer.weights("ssm_conv1d.weight");  // [channels][4]
  const Vector a = sublayer.weights("ssm_a");                 // The file stores a = -exp(A_log).
  const Vector dt = sublayer.weights("ssm_dt.bias");
  const Vector norm = sublayer.weights("ssm_norm.weight");

  Rows o(x.size());  // [tokens][num_value_heads * D]
  for (size_t t = 0; t < x.size(); ++t) {
    Memory& state = sublayer.trials[t / sublayer.tokens()].written;
    // Each trial starts from the past state, which is zero at the start of a sequence.
    if (t % sublayer.tokens() == 0) {
      state = sublayer.past;
      state.convolution.resize(3, Vector(m[t].size()));
      state.matrices.resize(h.num_value_heads, Vector(size * size));
    }
    const Vector c = convolve(taps, state.convolution, m[t]);
    for (size_t j = 0; j < h.num_value_heads; ++j) {
      const size_t n = j % h.num_key_heads;  // In GGUF's order, consecutive value heads cycle through the key heads.
      const Vector q = l2(slice(c, n * size, size), h.rms_norm_eps);
      const Vector k = l2(slice(c, (h.num_key_heads + n) * size, size), h.rms_norm_eps);
      const Vector v = slice(c, (2 * h.num_key_heads + j) * size, size);
      const double g = a.at(j) * softplus(alpha[t].at(j) + dt.at(j));
      const Vector head =
          sublayer.rms(delta_rule(state.matrices[j], q, k, v, std::exp(g), sigmoid(beta[t].at(j))), norm);
      o[t].insert(o[t].end(), head.begin(), head.end());
    }
  }

  // y = o * silu(z). A rotated W_out may expect the value heads regrouped, with those of one key head side by side.
  o = sublayer.only_wanted(o);
  const Rows z = sublayer.matmul("attn_gate.weight", sublayer.only_wanted(x));
  const bool grouped = h.grouped_value_heads && sublayer.is_rotated("ssm_out.weight");
  Rows y = o;
  for (size_t t = 0; t < y.size(); ++t) {
    for (size_t j = 0; j < h.num_value_heads; ++j) {
      const size_t place =
          grouped ? j % h.num_key_heads * (h.num_value_heads / h.num_key_heads) + j / h.num_key_heads : j;
      for (size_t b = 0; b < size; ++b) y[t][place * size + b] = o[t][j * size + b] * silu(z[t].at(j * size + b));
    }
  }
  return sublayer.matmul("ssm_out.weight", y);
}

}  // namespace shohin::reference
