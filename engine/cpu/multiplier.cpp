#include "cpu/multiplier.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace shohin::cpu {
namespace {

constexpr size_t kSmallestGroup = 64;
// Columns of one token that one task prepares.
constexpr size_t kPrepareColumns = 2048;
// The weights of one task stay in the second-level cache while all tokens pass over them.
constexpr size_t kBatchTaskBytes = size_t{128} << 10;
// A single token streams its weights, so its tasks are longer: each start is a break in prefetching.
constexpr size_t kStreamTaskBytes = size_t{512} << 10;

size_t rotated_bytes(const Rotation& rotation, Multiplier::Limits limits) {
  return rotation.version != 0 ? limits.tokens * limits.columns * sizeof(float) : 0;
}

size_t all_tables_bytes(Multiplier::Limits limits) {
  return limits.exact ? 0 : limits.tokens * ceil_div(limits.columns, kSmallestGroup) * table_bytes(kSmallestGroup);
}

// Room for decoded weights, and then for a panel's results.
size_t weight_floats(Multiplier::Limits limits) {
  return std::max(kDenseRows * limits.columns, kMaxGroup * kStripRows);
}
size_t worker_floats(Multiplier::Limits limits) { return weight_floats(limits) + limits.tokens * kStripRows; }

}  // namespace

struct Multiplier::Job {
  const Matrix& matrix;
  const float* x;
  size_t tokens;
  Strided<float> out;
  Write write;
  size_t table_stride = 0;  // Stays 0 if the product is not by look-up.

  // Takes results[count][panel rows] for the tokens from `first_token` on.
  void deliver(size_t panel, size_t first_token, size_t count, const float* results) const {
    const size_t width = matrix.panel_rows();
    const size_t rows = std::min(width, matrix.stack().rows - panel * width);
    for (size_t t = 0; t < count; ++t, results += width) {
      float* to = out.data + (first_token + t) * out.stride + matrix.stack().first_output + panel * width;
      for (size_t r = 0; r < rows; ++r) to[r] = write == Write::kAdd ? to[r] + results[r] : results[r];
    }
  }
};

void rotate(const Kernels& kernels, const Rotation& rotation, std::span<const float> signs, const float* x,
            float* out) {
  kernels.scale_by(x, 1 / std::sqrt(static_cast<float>(rotation.block_size)), signs.data(), signs.size(), out);
  kernels.hadamard(out, rotation.block_size, signs.size());
}

Multiplier::Multiplier(const Kernels& kernels, ThreadPool& pool, const Rotation& rotation, Limits limits)
    : kernels_(kernels),
      pool_(pool),
      rotation_(rotation),
      limits_(limits),
      rotated_(rotated_bytes(rotation, limits), Pages::Use::kStreamed),
      tables_(all_tables_bytes(limits), Pages::Use::kStreamed),
      worker_scratch_(pool.size() * worker_floats(limits) * sizeof(float), Pages::Use::kSparse) {}

size_t Multiplier::scratch_bytes(const Rotation& rotation, Limits limits, size_t threads) {
  return rotated_bytes(rotation, limits) + all_tables_bytes(limits) + threads * worker_floats(limits) * sizeof(float);
}

void Multiplier::multiply(const Matrix& matrix, const float* x, size_t tokens, Strided<float> out, Write write) {
  Job job{matrix, x, tokens, out, write};
  prepare(job);
  const size_t by_bytes = (tokens > kMaxLookupTokens ? kBatchTaskBytes : kStreamTaskBytes) / matrix.panel_bytes();
  const size_t task_panels = std::max<size_t>(1, std::min(by_bytes, matrix.panels() / (8 * pool_.size())));
  pool_.for_each(ceil_div(matrix.panels(), task_panels), [&](size_t task, size_t worker) {
    const size_t first = task * task_panels;
    const size_t end = std::min(first + task_panels, matrix.panels());
    float* scratch = worker_scratch_.data<float>() + worker * worker_floats(limits_);
    if (job.table_stride != 0) {
      look_up_panels(job, first, end);
    } else if (matrix.format()) {
      unpack_panels(job, first, end, scratch);
    } else {
      decode_panels(job, first, end, scratch);
    }
  });
}

// Rotates the input and builds its tables, as far as the matrix needs either.
void Multiplier::prepare(Job& job) {
  const Stack& stack = job.matrix.stack();
  const auto format = limits_.exact ? std::nullopt : job.matrix.format();
  if (!format && !stack.rotated) return;
  if (format) job.table_stride = stack.columns / format->group * table_bytes(format->group);
  const size_t step = std::max(kPrepareColumns, rotation_.block_size);
  const size_t parts = ceil_div(stack.columns, step);
  pool_.for_each(job.tokens * parts, [&](size_t task, size_t) {
    const size_t token = task / parts;
    const size_t first = task % parts * step;
    const size_t count = std::min(step, stack.columns - first);
    const float* x = job.x + token * stack.columns + first;
    if (stack.rotated) {
      float* rotated = rotated_.data<float>() + token * stack.columns + first;
      rotate(kernels_, rotation_, std::span(rotation_.signs.at(stack.columns)).subspan(first, count), x, rotated);
      x = rotated;
    }
    if (!format) return;
    uint8_t* tables = tables_.data() + token * job.table_stride + first / format->group * table_bytes(format->group);
    kernels_.build_tables(x, format->bits, format->group, count / format->group, tables);
  });
  if (stack.rotated) job.x = rotated_.data<float>();
}

void Multiplier::look_up_panels(const Job& job, size_t first, size_t end) const {
  alignas(64) std::array<float, kMaxLookupTokens * kStripRows> results{};
  for (size_t token = 0; token < job.tokens; token += kMaxLookupTokens) {
    const size_t count = std::min(kMaxLookupTokens, job.tokens - token);
    const Strided<const uint8_t> tables{tables_.data() + token * job.table_stride, job.table_stride};
    for (size_t panel = first; panel < end; ++panel) {
      kernels_.lookup_strip(job.matrix.strip(panel), tables, count, results.data());
      job.deliver(panel, token, count, results.data());
    }
  }
}

void Multiplier::unpack_panels(const Job& job, size_t first, size_t end, float* scratch) const {
  float* results = scratch + weight_floats(limits_);
  for (size_t panel = first; panel < end; ++panel) {
    const Strip strip = job.matrix.strip(panel);
    std::fill_n(results, job.tokens * kStripRows, 0.0F);
    for (size_t g = 0; g < strip.groups; ++g) {
      kernels_.unpack_tile(strip.tiles + g * tile_bytes(strip.planes, strip.group), strip.planes, strip.group, scratch);
      kernels_.accumulate_f32({job.x + g * strip.group, job.matrix.stack().columns}, scratch, job.tokens, strip.group,
                              kStripRows, {results, kStripRows});
    }
    job.deliver(panel, 0, job.tokens, results);
  }
}

void Multiplier::decode_panels(const Job& job, size_t first, size_t end, float* scratch) const {
  const Stack& stack = job.matrix.stack();
  float* results = scratch + weight_floats(limits_);
  for (size_t panel = first; panel < end; ++panel) {
    kernels_.decode(stack.type, job.matrix.panel(panel), kDenseRows * stack.columns, scratch);
    kernels_.dot_rows(scratch, stack.columns, {job.x, stack.columns}, job.tokens, results);
    job.deliver(panel, 0, job.tokens, results);
  }
}

}  // namespace shohin::cpu
