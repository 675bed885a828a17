#include "cpu/multiplier.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shohin::cpu {
namespace {

// A longer batch is taken in turns, which bounds the prepared activations.
constexpr size_t kTurnTokens = 256;
// Columns of one token that one task prepares.
constexpr size_t kPrepareColumns = kLongPieceColumns;

// Up to this many tokens, the time goes on reading the weights, and so they are read in the order in which they lie.
constexpr size_t kMaxStreamTokens = 4;
// Small, so that the threads end together.
constexpr size_t kStreamTaskBytes = size_t{16} << 10;

// A block's results, and one piece of its weights, stay in the second-level cache.
constexpr size_t kBlockStrips = 16;
constexpr size_t kBlockTokens = 64;

size_t turn_tokens(Multiplier::Limits limits) { return round_up(std::min(limits.tokens, kTurnTokens), kTokenPadding); }

size_t rotated_bytes(const Rotation& rotation, Multiplier::Limits limits) {
  return rotation.version != 0 ? turn_tokens(limits) * limits.columns * sizeof(float) : 0;
}

size_t prepared_bytes(Multiplier::Limits limits) {
  return turn_tokens(limits) * round_up(limits.columns, kLongPieceColumns) / kPieceColumns * kMaxPieceBytes;
}

// Room for the results of a block, or for those of a panel and its decoded weights.
size_t worker_floats(Multiplier::Limits limits) {
  const size_t strip = turn_tokens(limits) * kStripRows;
  return std::max(kBlockStrips * strip, strip + std::max(kDenseRows * limits.columns, kMaxGroup * kStripRows));
}

struct Range {
  size_t first;
  size_t count;
};

// One of `parts` that are as equal as they can be.
Range part_of(size_t total, size_t parts, size_t index) {
  return {total * index / parts, total * (index + 1) / parts - total * index / parts};
}

}  // namespace

struct Multiplier::Job {
  const Kernels& kernels;
  const Matrix& matrix;
  const StripProduct* product;
  const float* x;
  size_t tokens;
  Strided<float> out;
  Write write;
  uint8_t* all_prepared;  // [piece][token]

  uint8_t* prepared(size_t piece, size_t token) const {
    return all_prepared + (piece * tokens + token) * product->piece_bytes;
  }
  size_t pieces() const { return ceil_div(matrix.stack().columns, product->piece_columns); }
  StripPiece piece_of(size_t strip, size_t index) const {
    return matrix.piece(strip, index * product->piece_columns, product->piece_columns);
  }

  void deliver(size_t panel, size_t token, const float* __restrict results) const {
    const size_t first_row = panel * matrix.panel_rows();
    const size_t rows = std::min(matrix.panel_rows(), matrix.stack().rows - first_row);
    float* to = out.data + token * out.stride + matrix.stack().first_output + first_row;
    for (size_t r = 0; r < rows; ++r) to[r] = write == Write::kAdd ? to[r] + results[r] : results[r];
  }

  // Each of these three makes results[token][panel rows], and may use what lies after that.
  void stream_strip(size_t strip, float* results) const {
    for (size_t index = 0; index < pieces(); ++index) {
      StripPiece piece = piece_of(strip, index);
      piece.upcoming = piece.weights + kPrefetchBytes;
      product->multiply(piece, prepared(index, 0), tokens, results);
    }
  }

  void unpack_strip(size_t strip, float* results) const {
    const auto [planes, group] = matrix.format().value();
    const size_t columns = matrix.stack().columns;
    float* weights = results + tokens * kStripRows;
    for (size_t g = 0; g < columns / group; ++g) {
      kernels.unpack_tile(matrix.panel(strip) + g * tile_bytes(planes, group), planes, group, weights);
      kernels.accumulate_f32({{x + g * group, columns}, weights, tokens, group, kStripRows, {results, kStripRows}});
    }
  }

  void decode_panel(size_t panel, float* results) const {
    const Stack& stack = matrix.stack();
    float* weights = results + tokens * kStripRows;
    kernels.decode(stack.type, matrix.panel(panel), kDenseRows * stack.columns, weights);
    kernels.dot_rows(weights, stack.columns, {x, stack.columns}, tokens, results);
  }

  // A few tokens' piece stays in the cache while all strips pass over it, and the next is fetched meanwhile.
  void multiply_block(Range strips, Range block, float* results) const {
    const size_t strip_floats = round_up(block.count, kTokenPadding) * kStripRows;
    std::fill_n(results, strips.count * strip_floats, 0.0F);
    for (size_t index = 0; index < pieces(); ++index) {
      for (size_t t = 0; t < block.count; t += product->best_tokens) {
        const size_t count = std::min(product->best_tokens, block.count - t);
        const bool last = t + count == block.count;
        const uint8_t* next = last ? prepared(index + 1, block.first) : prepared(index, block.first + t + count);
        // A long piece would be a burst that stalls, and its product prefetches for itself.
        const bool fetches = product->piece_columns == kPieceColumns;
        const size_t lines = fetches ? ceil_div(count * product->piece_bytes / 64, strips.count) : 0;
        for (size_t s = 0; s < strips.count; ++s) {
          for (size_t line = 0; line < lines; ++line, next += 64) __builtin_prefetch(next, 0, 2);
          StripPiece piece = piece_of(strips.first + s, index);
          piece.upcoming = s + 1 < strips.count
                               ? piece.weights + matrix.panel_bytes()
                               : piece_of(strips.first, last ? std::min(index + 1, pieces() - 1) : index).weights;
          product->multiply(piece, prepared(index, block.first + t), count,
                            results + s * strip_floats + t * kStripRows);
        }
      }
    }
    for (size_t t = 0; t < block.count; ++t) {
      for (size_t s = 0; s < strips.count; ++s) {
        deliver(strips.first + s, block.first + t, results + s * strip_floats + t * kStripRows);
      }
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
      prepared_(prepared_bytes(limits), Pages::Use::kStreamed),
      worker_scratch_(pool.size() * worker_floats(limits) * sizeof(float), Pages::Use::kStreamed) {}

size_t Multiplier::scratch_bytes(const Rotation& rotation, Limits limits, size_t threads) {
  return rotated_bytes(rotation, limits) + prepared_bytes(limits) + threads * worker_floats(limits) * sizeof(float);
}

float* Multiplier::scratch_of(size_t worker) const {
  return worker_scratch_.data<float>() + worker * worker_floats(limits_);
}

void Multiplier::multiply(const Matrix& matrix, const float* x, size_t tokens, Strided<float> out, Write write) {
  for (size_t first = 0; first < tokens; first += kTurnTokens) {
    Job job{.kernels = kernels_,
            .matrix = matrix,
            .product = matrix.product(tokens),
            .x = x + first * matrix.stack().columns,
            .tokens = std::min(kTurnTokens, tokens - first),
            .out = {out.data + first * out.stride, out.stride},
            .write = write,
            .all_prepared = prepared_.data()};
    prepare(job);
    const bool in_blocks = job.product != nullptr && tokens > kMaxStreamTokens;
    in_blocks ? multiply_in_blocks(job) : stream_panels(job);
  }
}

// Rotates the input and puts it in the product's form, as far as the matrix needs either.
void Multiplier::prepare(Job& job) {
  const Stack& stack = job.matrix.stack();
  if (job.product == nullptr && !stack.rotated) return;
  const size_t step = job.tokens > pool_.size() ? stack.columns : std::max(kPrepareColumns, rotation_.block_size);
  const size_t parts = ceil_div(stack.columns, step);
  pool_.for_each(job.tokens * parts, [&](size_t task, size_t worker) {
    const size_t token = task / parts;
    const size_t first = task % parts * step;
    const size_t count = std::min(step, stack.columns - first);
    const float* x = job.x + token * stack.columns + first;
    if (stack.rotated) {
      float* to = job.product != nullptr ? scratch_of(worker) : rotated_.data<float>() + token * stack.columns + first;
      rotate(kernels_, rotation_, std::span(rotation_.signs.at(stack.columns)).subspan(first, count), x, to);
      x = to;
    }
    for (size_t done = 0; job.product != nullptr && done < count; done += job.product->piece_columns) {
      const size_t index = (first + done) / job.product->piece_columns;
      job.product->prepare(job.piece_of(0, index), x + done, job.prepared(index, token));
    }
  });
  if (stack.rotated) job.x = rotated_.data<float>();
}

void Multiplier::stream_panels(const Job& job) const {
  const Matrix& matrix = job.matrix;
  const size_t by_bytes = ceil_div(matrix.panels() * matrix.panel_bytes(), kStreamTaskBytes);
  const size_t tasks = std::min(matrix.panels(), by_bytes);
  pool_.for_each(tasks, [&](size_t task, size_t worker) {
    const auto [first, count] = part_of(matrix.panels(), tasks, task);
    float* results = scratch_of(worker);
    for (size_t panel = first; panel < first + count; ++panel) {
      std::fill_n(results, job.tokens * matrix.panel_rows(), 0.0F);
      if (job.product != nullptr) {
        job.stream_strip(panel, results);
      } else {
        matrix.format() ? job.unpack_strip(panel, results) : job.decode_panel(panel, results);
      }
      for (size_t t = 0; t < job.tokens; ++t) job.deliver(panel, t, results + t * matrix.panel_rows());
    }
  });
}

void Multiplier::multiply_in_blocks(const Job& job) const {
  const size_t strips = job.matrix.panels();
  // A long piece of more tokens would not stay in the cache.
  const size_t block_tokens = job.product->piece_columns == kPieceColumns ? kBlockTokens : job.product->best_tokens;
  const size_t token_parts = ceil_div(job.tokens, block_tokens);
  // As many blocks for each thread.
  const size_t multiple = pool_.size() / std::gcd(pool_.size(), token_parts);
  const size_t strip_parts = std::min(strips, round_up(ceil_div(strips, kBlockStrips), multiple));
  pool_.for_each(strip_parts * token_parts, [&](size_t task, size_t worker) {
    const size_t first = task % token_parts * block_tokens;
    job.multiply_block(part_of(strips, strip_parts, task / token_parts),
                       {first, std::min(block_tokens, job.tokens - first)}, scratch_of(worker));
  });
}

}  // namespace shohin::cpu
