// The Gated DeltaNet mixer, between its input and output matmuls. Each row of the input is [q k v | z | alpha | beta],
// and each row of the output is [num_value_heads][head_dim]. For each token and value head:
//   q, k, v = silu(causal convolution of q, k, v over 4 tokens), with q and k then L2-normalized
//   decay   = exp(decay_rate * softplus(alpha + decay_bias))
//   o       = the delta rule (delta_rule.h) of q / sqrt(head_dim), k, v, decay and sigmoid(beta)
//   out     = RMSNorm(o) * silu(z)
//
// The recurrence is sequential in tokens, so the work is divided among threads by sequence and head instead.
#include <algorithm>
#include <array>

#include "cpu/mixers.h"

namespace shohin::cpu {
namespace {

static_assert(kMaxDeltaNetHeadDim <= kMaxDeltaSize);
constexpr size_t kScanTokens = 16;

float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

void prefetch_floats(const float* x, size_t count) {
  for (size_t i = 0; i < count; i += 16) __builtin_prefetch(x + i, 0, 2);
}

// Runs one value head of one sequence, kScanTokens tokens at a time, while its state stays in this core's cache.
class DeltaHead {
 public:
  DeltaHead(const MixerJob& job, const Segment& segment, size_t head)
      : job_(job),
        shape_(job.config.deltanet),
        segment_(segment),
        head_(head),
        size_(shape_.head_dim),
        channels_{head % shape_.num_key_heads * size_, (shape_.num_key_heads + head % shape_.num_key_heads) * size_,
                  (2 * shape_.num_key_heads + head) * size_},
        matrix_(reinterpret_cast<float*>(job.cache) +
                (segment.slot * shape_.num_value_heads + head) * shape_.head_state_floats()) {}

  void run() const {
    if (segment_.first_position == 0) std::fill_n(matrix_, shape_.head_state_floats(), 0.0F);
    // The scan reads the state by columns, a pattern that hardware prefetchers handle badly.
    prefetch_floats(matrix_, shape_.head_state_floats());
    // GGUF interleaves the value heads of different key heads, but a rotated output matrix may expect them grouped.
    const size_t grouped =
        head_ % shape_.num_key_heads * (shape_.num_value_heads / shape_.num_key_heads) + head_ / shape_.num_key_heads;
    const size_t end = segment_.first_row + segment_.num_tokens;
    std::array<DeltaToken, kScanTokens> tokens;
    for (size_t first = segment_.first_row; first < end; first += kScanTokens) {
      const size_t count = std::min(kScanTokens, end - first);
      for (size_t t = 0; t < count; ++t) read_token(first + t, tokens[t]);
      float* out = job_.mixed + first * shape_.width() + (job_.sublayer.groups_heads ? grouped : head_) * size_;
      job_.kernels.delta_scan({matrix_, size_, tokens.data(), count, {out, shape_.width()}});
      for (size_t row = first; row < first + count; ++row, out += shape_.width()) {
        rms_norm(job_.kernels, out, job_.sublayer.head_norm, job_.config.rms_norm_eps, out);
        job_.kernels.silu_mul(out, gates(row) + head_ * size_, size_, out);
      }
    }
  }

 private:
  const float* projected(size_t row) const { return job_.projected + row * job_.sublayer.projected_width(); }
  const float* gates(size_t row) const { return projected(row) + shape_.channels(); }
  const float* alpha(size_t row) const { return gates(row) + shape_.width() + head_; }

  void normalize_length(float* x, float factor) const {
    job_.kernels.scale(x, factor / std::sqrt(job_.kernels.sum_of_squares(x, size_) + job_.config.rms_norm_eps), size_,
                       x);
  }

  // Runs the convolution for one token, and computes everything else that the delta rule needs from it.
  void read_token(size_t row, DeltaToken& token) const {
    const Sublayer& sublayer = job_.sublayer;
    // The rows of consecutive tokens are too far apart for the hardware prefetcher.
    const size_t later = std::min(row + 3, job_.batch.num_tokens - 1);
    prefetch_floats(gates(row) + head_ * size_, size_);
    prefetch_floats(alpha(later), 1);
    prefetch_floats(alpha(later) + shape_.num_value_heads, 1);
    const std::array<float*, 3> parts = {token.query, token.key, token.value};
    for (size_t part = 0; part < 3; ++part) {
      prefetch_floats(projected(later) + channels_[part], size_);
      job_.kernels.convolve({&sublayer.convolution[channels_[part]], shape_.channels()},
                            {matrix_ + (size_ + part) * size_, 3 * size_}, projected(row) + channels_[part], size_,
                            parts[part]);
    }
    normalize_length(token.query, 1 / std::sqrt(static_cast<float>(size_)));
    normalize_length(token.key, 1);
    // A decay below e^-60 leaves nothing of the state, and multiplying by it could produce slow subnormal numbers.
    const float log_decay = sublayer.decay_rate[head_] * softplus(*alpha(row) + sublayer.decay_bias[head_]);
    token.decay = log_decay < -60 ? 0 : std::exp(log_decay);
    token.beta = 1 / (1 + std::exp(-alpha(row)[shape_.num_value_heads]));
  }

  const MixerJob& job_;
  const DeltaNetConfig& shape_;
  const Segment& segment_;
  size_t head_;
  size_t size_;
  std::array<size_t, 3> channels_;  // The first channel of this head's query, key and value.
  float* matrix_;                   // The head's state matrix, followed by its convolution history.
};

}  // namespace

void mix_deltanet(const MixerJob& job) {
  const size_t num_heads = job.config.deltanet.num_value_heads;
  job.pool.for_each(job.batch.segments.size() * num_heads, [&](size_t task, size_t) {
    DeltaHead(job, job.batch.segments[task / num_heads], task % num_heads).run();
  });
}

}  // namespace shohin::cpu
