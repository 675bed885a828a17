// The driver of the CPU matmuls: it prepares the activations once, divides the rows among threads, and calls the
// kernels.
//
// A few tokens are limited by memory bandwidth, so `gemv` streams each row's weights once, in address order. More
// tokens are limited by arithmetic, so `gemm` works in blocks of rows and tokens that stay in the cache.
#include "cpu/matmul.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shohin::cpu {
namespace {

// A longer batch is processed in chunks of this many tokens, which bounds the memory for prepared activations.
constexpr size_t kChunkTokens = 256;
// One task prepares this many columns of one token.
constexpr size_t kPrepareColumns = kLongPieceColumns;

// Batches up to this size use gemv.
constexpr size_t kMaxGemvTokens = 4;
// Tasks are small so that the threads finish at about the same time.
constexpr size_t kGemvTaskBytes = size_t{16} << 10;

// These sizes keep a gemm block's results and one piece of its weights in the L2 cache.
constexpr size_t kBlockStrips = 16;
constexpr size_t kBlockTokens = 64;

size_t chunk_tokens(MatMul::Limits limits) { return round_up(std::min(limits.tokens, kChunkTokens), kTokenPadding); }

size_t rotated_bytes(const Hadamard& hadamard, MatMul::Limits limits) {
  return hadamard.version != 0 ? chunk_tokens(limits) * limits.columns * sizeof(float) : 0;
}

size_t prepared_bytes(MatMul::Limits limits) {
  return chunk_tokens(limits) * round_up(limits.columns, kLongPieceColumns) / kPieceColumns * kMaxPieceBytes;
}

// Each worker needs room for the results of a gemm block, or for a panel's results and its dequantized weights.
size_t worker_floats(MatMul::Limits limits) {
  const size_t strip = chunk_tokens(limits) * kStripRows;
  return std::max(kBlockStrips * strip, strip + std::max(kDenseRows * limits.columns, kMaxGroup * kStripRows));
}

struct Range {
  size_t first;
  size_t count;
};

// Divides `total` items into `parts` nearly equal ranges, and returns one of them.
Range part_of(size_t total, size_t parts, size_t index) {
  return {total * index / parts, total * (index + 1) / parts - total * index / parts};
}

}  // namespace

// One chunk of tokens times one matrix. `kernel` is null if the matrix is multiplied in FP32.
struct MatMul::Job {
  const Kernels& kernels;
  const Matrix& matrix;
  const MatmulKernel* kernel;
  const float* x;
  size_t tokens;
  Strided<float> out;
  Write write;
  uint8_t* all_prepared;  // [piece][token]

  uint8_t* prepared(size_t piece, size_t token) const {
    return all_prepared + (piece * tokens + token) * kernel->piece_bytes;
  }
  size_t pieces() const { return ceil_div(matrix.fused().columns, kernel->piece_columns); }
  StripPiece piece_of(size_t strip, size_t index) const {
    return matrix.piece(strip, index * kernel->piece_columns, kernel->piece_columns);
  }

  // Stores or adds one token's results for one panel, leaving out the rows that only pad the last panel.
  void deliver(size_t panel, size_t token, const float* __restrict results) const {
    const size_t first_row = panel * matrix.panel_rows();
    const size_t rows = std::min(matrix.panel_rows(), matrix.fused().rows - first_row);
    float* to = out.data + token * out.stride + matrix.fused().first_output + first_row;
    for (size_t r = 0; r < rows; ++r) to[r] = write == Write::kAdd ? to[r] + results[r] : results[r];
  }

  // The next three functions each compute results[token][panel rows]: with a matmul kernel, from a low-bit strip in
  // FP32, and from the file's own rows in FP32. They may use the memory after the results as scratch.
  void gemv_strip(size_t strip, float* results) const {
    for (size_t index = 0; index < pieces(); ++index) {
      StripPiece piece = piece_of(strip, index);
      piece.upcoming = piece.weights + kPrefetchBytes;
      kernel->multiply(piece, prepared(index, 0), tokens, results);
    }
  }

  void unpack_strip(size_t strip, float* results) const {
    const auto [planes, group] = matrix.format().value();
    const size_t columns = matrix.fused().columns;
    float* weights = results + tokens * kStripRows;
    for (size_t g = 0; g < columns / group; ++g) {
      kernels.unpack_tile(matrix.panel(strip) + g * tile_bytes(planes, group), planes, group, weights);
      kernels.accumulate_f32({{x + g * group, columns}, weights, tokens, group, kStripRows, {results, kStripRows}});
    }
  }

  void dequantize_panel(size_t panel, float* results) const {
    const FusedLinear& fused = matrix.fused();
    float* weights = results + tokens * kStripRows;
    kernels.dequantize(fused.type, matrix.panel(panel), kDenseRows * fused.columns, weights);
    kernels.dot_rows(weights, fused.columns, {x, fused.columns}, tokens, results);
  }

  // Multiplies a range of strips by a block of tokens. One piece of a few tokens' activations stays in the L1 cache
  // while all the strips pass over it, and meanwhile the next piece is prefetched.
  void gemm_block(Range strips, Range block, float* results) const {
    const size_t strip_floats = round_up(block.count, kTokenPadding) * kStripRows;
    std::fill_n(results, strips.count * strip_floats, 0.0F);
    for (size_t index = 0; index < pieces(); ++index) {
      for (size_t t = 0; t < block.count; t += kernel->best_tokens) {
        const size_t count = std::min(kernel->best_tokens, block.count - t);
        const bool last = t + count == block.count;
        const uint8_t* next = last ? prepared(index + 1, block.first) : prepared(index, block.first + t + count);
        // Prefetching a long piece here would stall, and the kernel that uses long pieces prefetches them itself.
        const bool fetches = kernel->piece_columns == kPieceColumns;
        const size_t lines = fetches ? ceil_div(count * kernel->piece_bytes / 64, strips.count) : 0;
        for (size_t s = 0; s < strips.count; ++s) {
          for (size_t line = 0; line < lines; ++line, next += 64) __builtin_prefetch(next, 0, 2);
          StripPiece piece = piece_of(strips.first + s, index);
          piece.upcoming = s + 1 < strips.count
                               ? piece.weights + matrix.panel_bytes()
                               : piece_of(strips.first, last ? std::min(index + 1, pieces() - 1) : index).weights;
          kernel->multiply(piece, prepared(index, block.first + t), count, results + s * strip_floats + t * kStripRows);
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

void rotate(const Kernels& kernels, const Hadamard& hadamard, std::span<const float> signs, const float* x,
            float* out) {
  kernels.scale_by(x, 1 / std::sqrt(static_cast<float>(hadamard.block_size)), signs.data(), signs.size(), out);
  kernels.hadamard(out, hadamard.block_size, signs.size());
}

MatMul::MatMul(const Kernels& kernels, ThreadPool& pool, const Hadamard& hadamard, Limits limits)
    : kernels_(kernels),
      pool_(pool),
      hadamard_(hadamard),
      limits_(limits),
      rotated_(rotated_bytes(hadamard, limits), Pages::Use::kStreamed),
      prepared_(prepared_bytes(limits), Pages::Use::kStreamed),
      worker_scratch_(pool.size() * worker_floats(limits) * sizeof(float), Pages::Use::kStreamed) {}

size_t MatMul::scratch_bytes(const Hadamard& hadamard, Limits limits, size_t threads) {
  return rotated_bytes(hadamard, limits) + prepared_bytes(limits) + threads * worker_floats(limits) * sizeof(float);
}

float* MatMul::scratch_of(size_t worker) const {
  return worker_scratch_.data<float>() + worker * worker_floats(limits_);
}

void MatMul::multiply(const Matrix& matrix, const float* x, size_t tokens, Strided<float> out, Write write) {
  for (size_t first = 0; first < tokens; first += kChunkTokens) {
    Job job{.kernels = kernels_,
            .matrix = matrix,
            .kernel = matrix.matmul_kernel(tokens),
            .x = x + first * matrix.fused().columns,
            .tokens = std::min(kChunkTokens, tokens - first),
            .out = {out.data + first * out.stride, out.stride},
            .write = write,
            .all_prepared = prepared_.data()};
    prepare(job);
    const bool in_blocks = job.kernel != nullptr && tokens > kMaxGemvTokens;
    in_blocks ? gemm(job) : gemv(job);
  }
}

// Applies the Hadamard rotation if the matrix is rotated, and converts the activations to the kernel's form if there is
// a kernel.
void MatMul::prepare(Job& job) {
  const FusedLinear& fused = job.matrix.fused();
  if (job.kernel == nullptr && !fused.rotated) return;
  const size_t step = job.tokens > pool_.size() ? fused.columns : std::max(kPrepareColumns, hadamard_.block_size);
  const size_t parts = ceil_div(fused.columns, step);
  pool_.for_each(job.tokens * parts, [&](size_t task, size_t worker) {
    const size_t token = task / parts;
    const size_t first = task % parts * step;
    const size_t count = std::min(step, fused.columns - first);
    const float* x = job.x + token * fused.columns + first;
    if (fused.rotated) {
      float* to = job.kernel != nullptr ? scratch_of(worker) : rotated_.data<float>() + token * fused.columns + first;
      rotate(kernels_, hadamard_, std::span(hadamard_.signs.at(fused.columns)).subspan(first, count), x, to);
      x = to;
    }
    for (size_t done = 0; job.kernel != nullptr && done < count; done += job.kernel->piece_columns) {
      const size_t index = (first + done) / job.kernel->piece_columns;
      job.kernel->prepare(job.piece_of(0, index), x + done, job.prepared(index, token));
    }
  });
  if (fused.rotated) job.x = rotated_.data<float>();
}

void MatMul::gemv(const Job& job) const {
  const Matrix& matrix = job.matrix;
  const size_t by_bytes = ceil_div(matrix.panels() * matrix.panel_bytes(), kGemvTaskBytes);
  const size_t tasks = std::min(matrix.panels(), by_bytes);
  pool_.for_each(tasks, [&](size_t task, size_t worker) {
    const auto [first, count] = part_of(matrix.panels(), tasks, task);
    float* results = scratch_of(worker);
    for (size_t panel = first; panel < first + count; ++panel) {
      std::fill_n(results, job.tokens * matrix.panel_rows(), 0.0F);
      if (job.kernel != nullptr) {
        job.gemv_strip(panel, results);
      } else {
        matrix.format() ? job.unpack_strip(panel, results) : job.dequantize_panel(panel, results);
      }
      for (size_t t = 0; t < job.tokens; ++t) job.deliver(panel, t, results + t * matrix.panel_rows());
    }
  });
}

void MatMul::gemm(const Job& job) const {
  const size_t strips = job.matrix.panels();
  // With long pieces, the activations of more tokens would not stay in the cache.
  const size_t block_tokens = job.kernel->piece_columns == kPieceColumns ? kBlockTokens : job.kernel->best_tokens;
  const size_t token_parts = ceil_div(job.tokens, block_tokens);
  // The number of blocks is rounded up to a multiple of the number of threads, to balance the load.
  const size_t multiple = pool_.size() / std::gcd(pool_.size(), token_parts);
  const size_t strip_parts = std::min(strips, round_up(ceil_div(strips, kBlockStrips), multiple));
  pool_.for_each(strip_parts * token_parts, [&](size_t task, size_t worker) {
    const size_t first = task % token_parts * block_tokens;
    job.gemm_block(part_of(strips, strip_parts, task / token_parts),
                   {first, std::min(block_tokens, job.tokens - first)}, scratch_of(worker));
  });
}

}  // namespace shohin::cpu
