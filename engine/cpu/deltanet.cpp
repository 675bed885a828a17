#include <algorithm>
#include <array>

#include "cpu/mixers.h"

namespace shohin::cpu {
namespace {

float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

void normalize_length(const MixerJob& job, float* x, float factor) {
  const size_t size = job.config.deltanet.head_size;
  job.kernels.scale(x, factor / std::sqrt(job.kernels.sum_of_squares(x, size) + job.config.epsilon), size, x);
}

// One value head of one sequence, token after token, while its state stays in this core's cache.
void scan_head(const MixerJob& job, const Segment& segment, size_t head) {
  const DeltaNetConfig& shape = job.config.deltanet;
  const Block& block = job.block;
  const size_t size = shape.head_size;
  float* matrix =
      reinterpret_cast<float*>(job.cells) + (segment.slot * shape.value_heads + head) * shape.head_state_floats();
  float* history = matrix + size * size;
  if (segment.first_position == 0) std::fill_n(matrix, shape.head_state_floats(), 0.0F);
  // delta_step goes by columns, a pattern that the hardware prefetches badly.
  for (size_t i = 0; i < shape.head_state_floats(); i += 16) __builtin_prefetch(matrix + i, 1, 2);

  const size_t key_head = head % shape.key_heads;
  const std::array<size_t, 3> channels = {key_head * size, (shape.key_heads + key_head) * size,
                                          (2 * shape.key_heads + head) * size};
  const size_t grouped_head = key_head * (shape.value_heads / shape.key_heads) + head / shape.key_heads;
  alignas(64) std::array<std::array<float, kMaxDeltaNetHeadSize>, 3> convolved{};
  auto& [query, key, value] = convolved;

  for (size_t row = segment.first_row; row < segment.first_row + segment.rows; ++row) {
    const float* projected = job.projected + row * block.projected_width();
    const float* gates = projected + shape.channels();
    const float alpha = gates[shape.width() + head];
    const float beta = gates[shape.width() + shape.value_heads + head];
    for (size_t part = 0; part < 3; ++part) {
      job.kernels.convolve({&block.convolution[channels[part]], shape.channels()}, {history + part * size, 3 * size},
                           projected + channels[part], size, convolved[part].data());
    }
    normalize_length(job, query.data(), 1 / std::sqrt(static_cast<float>(size)));
    normalize_length(job, key.data(), 1);

    // Below e^-60 nothing is left of the state, and the product would be a slow denormal.
    const float log_decay = block.decay_rate[head] * softplus(alpha + block.decay_bias[head]);
    const float decay = log_decay < -60 ? 0 : std::exp(log_decay);
    float* out = job.mixed + row * shape.width() + (block.groups_heads ? grouped_head : head) * size;
    job.kernels.delta_step({matrix, query.data(), key.data(), value.data(), decay, 1 / (1 + std::exp(-beta)), size},
                           out);
    rms_norm(job.kernels, out, block.head_norm, job.config.epsilon, out);
    job.kernels.times_silu(out, gates + head * size, size, out);
  }
}

}  // namespace

void mix_deltanet(const MixerJob& job) {
  const size_t heads = job.config.deltanet.value_heads;
  job.pool.for_each(job.batch.segments.size() * heads,
                    [&](size_t task, size_t) { scan_head(job, job.batch.segments[task / heads], task % heads); });
}

}  // namespace shohin::cpu
