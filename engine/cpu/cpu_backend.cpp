// The forward pass on the CPU. Each sublayer runs RMSNorm, its input matmuls, its own operation (DeltaNet, attention or
// SwiGLU), and an output matmul that adds to the residual stream. Activations are FP32, shaped [num_tokens][width].
#include "cpu/cpu_backend.h"

#include <algorithm>
#include <array>
#include <map>

#include "cpu/matmul.h"
#include "cpu/mixers.h"
#include "model/dequantize_row.h"

namespace shohin::cpu {
namespace {

// The sizes of the activation buffers, counted in floats.
struct ScratchSizes {
  size_t normed;
  size_t projected;
  size_t mixed;
  size_t attention;
  size_t logits;
  MatMul::Limits matmul_limits;

  ScratchSizes(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config) {
    const Config& config = model.config();
    const ActivationWidths widths = activation_widths(model, sublayers);
    const size_t rows = cache_config.max_batch_tokens;
    normed = rows * config.hidden_size;
    projected = rows * widths.projected;
    mixed = rows * widths.mixed;
    attention = attention_scratch_floats(config.attention, rows);
    logits = sublayers.back() == model.head_index() ? std::min(rows, kMaxLogitsRows) * config.vocab_size : 0;
    matmul_limits = {rows, std::max(widths.mixed, config.hidden_size)};
  }
};

size_t matrix_bytes(const Model& model, std::span<const size_t> sublayers) {
  size_t bytes = 0;
  for (const size_t index : sublayers) {
    for (const FusedLinear* fused : model.sublayers()[index].fused_linears()) bytes += Matrix::bytes(*fused);
  }
  return bytes;
}

Pages floats(size_t count) { return {count * sizeof(float), Pages::Use::kStreamed}; }

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
             const Kernels& kernels, ThreadPool& pool, const ScratchSizes& sizes)
      : model_(model),
        config_(model.config()),
        cache_config_(cache_config),
        kernels_(kernels),
        pool_(pool),
        matmul_(kernels, pool, model.hadamard(), sizes.matmul_limits),
        weights_(matrix_bytes(model, sublayers), Pages::Use::kStreamed),
        normed_(floats(sizes.normed)),
        projected_(floats(sizes.projected)),
        mixed_(floats(sizes.mixed)),
        attention_scratch_(floats(sizes.attention)),
        logits_(floats(sizes.logits)) {
    uint8_t* home = weights_.data();
    for (const size_t index : sublayers) {
      const Sublayer& sublayer = model.sublayers()[index];
      Loaded& loaded = loaded_[index];
      for (const FusedLinear* fused : sublayer.fused_linears()) {
        Matrix& matrix = loaded.matrices.emplace_back(*fused, kernels, cache_config.exact);
        matrix.load(model, pool, home);
        home += Matrix::bytes(*fused);
      }
      loaded.cache_entry_bytes = cache_entry_bytes(config_, sublayer.kind, cache_config);
      loaded.cache =
          Pages(loaded.cache_entry_bytes * cache_entry_count(sublayer.kind, cache_config), Pages::Use::kSparse);
    }
  }

  void run(const Batch& batch, SublayerRange range, std::span<float> residual, const SublayerTap& tap) override {
    for (size_t index = range.first; index < range.end; ++index) {
      if (index == model_.head_index()) {
        run_head(batch, residual);
      } else {
        run_sublayer(index, batch, residual);
      }
      if (tap) tap(index);
    }
  }

  Logits logits(size_t logits_row) const override {
    return {{logits_.data<float>() + logits_row * config_.vocab_size, config_.vocab_size}, summaries_[logits_row]};
  }

  void read_cache_entry(size_t sublayer, size_t entry, std::span<uint8_t> into) override {
    std::copy_n(loaded_.at(sublayer).cache_entry(entry), into.size(), into.data());
  }

  void write_cache_entry(size_t sublayer, size_t entry, Bytes from) override {
    std::copy(from.begin(), from.end(), loaded_.at(sublayer).cache_entry(entry));
  }

  void copy_cache_entry(SublayerKind kind, size_t from, size_t to) override {
    pool_.for_each(model_.sublayers().size(), [&](size_t index, size_t) {
      const auto found = loaded_.find(index);
      if (found == loaded_.end() || model_.sublayers()[index].kind != kind) return;
      std::copy_n(found->second.cache_entry(from), found->second.cache_entry_bytes, found->second.cache_entry(to));
    });
  }

  size_t key_run() const override { return 1; }

 private:
  struct Loaded {
    std::vector<Matrix> matrices;  // In the order of Sublayer::fused_linears().
    Pages cache;
    size_t cache_entry_bytes = 0;

    uint8_t* cache_entry(size_t index) const { return cache.data() + index * cache_entry_bytes; }
  };

  void normalize(const Sublayer& sublayer, std::span<const float> residual, size_t from_row, size_t to_row) const {
    rms_norm(kernels_, &residual[from_row * config_.hidden_size], sublayer.norm, config_.rms_norm_eps,
             normed_.data<float>() + to_row * config_.hidden_size);
  }

  void run_sublayer(size_t index, const Batch& batch, std::span<float> residual) {
    const Sublayer& sublayer = model_.sublayers()[index];
    const Loaded& loaded = loaded_.at(index);
    pool_.for_each(batch.num_tokens, [&](size_t row, size_t) { normalize(sublayer, residual, row, row); });
    for (size_t i = 0; i < sublayer.inputs.size(); ++i) {
      matmul_.multiply(loaded.matrices[i], normed_.data<float>(), batch.num_tokens,
                       {projected_.data<float>(), sublayer.projected_width()}, MatMul::Write::kStore);
    }
    const MixerJob job{kernels_,
                       pool_,
                       config_,
                       cache_config_,
                       sublayer,
                       batch,
                       loaded.cache.data(),
                       projected_.data<float>(),
                       mixed_.data<float>()};
    if (sublayer.kind == SublayerKind::kDeltaNet) {
      mix_deltanet(job);
    } else if (sublayer.kind == SublayerKind::kAttention) {
      mix_attention(job, attention_scratch_.data<float>());
    } else {
      swiglu(batch.num_tokens);
    }
    matmul_.multiply(loaded.matrices.back(), mixed_.data<float>(), batch.num_tokens,
                     {residual.data(), config_.hidden_size}, MatMul::Write::kAdd);
  }

  // Computes mixed = silu(gate) * up, where each row of `projected_` is [gate | up].
  void swiglu(size_t rows) const {
    constexpr size_t kStep = 2048;
    const size_t width = config_.intermediate_size;
    const size_t parts = ceil_div(width, kStep);
    pool_.for_each(rows * parts, [&](size_t task, size_t) {
      const size_t row = task / parts;
      const size_t first = task % parts * kStep;
      const float* gate = projected_.data<float>() + row * 2 * width + first;
      float* out = mixed_.data<float>() + row * width + first;
      kernels_.silu_mul(gate + width, gate, std::min(kStep, width - first), out);
    });
  }

  // Computes the logits of the wanted tokens only, because the LM head is the largest matrix of the model.
  void run_head(const Batch& batch, std::span<const float> residual) {
    const size_t rows = batch.logits_indices.size();
    for (size_t row = 0; row < rows; ++row)
      normalize(model_.sublayers().back(), residual, batch.logits_indices[row], row);
    matmul_.multiply(loaded_.at(model_.head_index()).matrices.front(), normed_.data<float>(), rows,
                     {logits_.data<float>(), config_.vocab_size}, MatMul::Write::kStore);
    pool_.for_each(rows, [&](size_t row, size_t) { summaries_[row] = summarize(kernels_, logits(row).values); });
  }

  const Model& model_;
  const Config& config_;
  CacheConfig cache_config_;
  const Kernels& kernels_;
  ThreadPool& pool_;
  MatMul matmul_;
  Pages weights_;
  Pages normed_;
  Pages projected_;
  Pages mixed_;
  Pages attention_scratch_;
  Pages logits_;
  std::array<std::vector<RunSummary>, kMaxLogitsRows> summaries_;
  std::map<size_t, Loaded> loaded_;
};

}  // namespace

MemoryUse plan_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                      size_t threads) {
  if (sublayers.empty()) return {};
  MemoryUse use = cache_memory(model, sublayers, cache_config);
  use.weights = matrix_bytes(model, sublayers);
  for (const size_t index : sublayers) use.weights += model.sublayers()[index].vector_bytes();
  const ScratchSizes sizes(model, sublayers, cache_config);
  use.scratch = (sizes.normed + sizes.projected + sizes.mixed + sizes.attention + sizes.logits) * sizeof(float) +
                MatMul::scratch_bytes(model.hadamard(), sizes.matmul_limits, threads);
  return use;
}

std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> sublayers,
                                      const CacheConfig& cache_config, const Kernels& kernels, ThreadPool& pool) {
  return std::make_unique<CpuBackend>(model, sublayers, cache_config, kernels, pool,
                                      ScratchSizes(model, sublayers, cache_config));
}

std::vector<RunSummary> summarize(const Kernels& kernels, std::span<const float> logits) {
  std::vector<RunSummary> runs(ceil_div(logits.size(), kLogitRun));
  for (size_t run = 0; run < runs.size(); ++run) {
    const float* first = &logits[run * kLogitRun];
    const size_t count = std::min(kLogitRun, logits.size() - run * kLogitRun);
    const float top = kernels.maximum(first, count);
    runs[run] = {top, kernels.exponentials(first, top, count, nullptr)};
  }
  return runs;
}

void embed(const Model& model, const Kernels& kernels, Token token, std::span<float> row) {
  const gguf::Tensor& table = model.embedding();
  dequantize_row(table.type, model.file().copy({table.row(static_cast<size_t>(token)), table.row_bytes()}).data(), row);
  const Hadamard& hadamard = model.hadamard();
  if (!hadamard.embedding) return;
  kernels.hadamard(row.data(), hadamard.block_size, row.size());
  kernels.scale_by(row.data(), 1 / std::sqrt(static_cast<float>(hadamard.block_size)),
                   hadamard.signs.at(row.size()).data(), row.size(), row.data());
}

}  // namespace shohin::cpu
