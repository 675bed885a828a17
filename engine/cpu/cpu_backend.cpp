#include "cpu/cpu_backend.h"

#include <algorithm>
#include <array>
#include <map>

#include "cpu/mixers.h"
#include "cpu/multiplier.h"
#include "model/decode_row.h"

namespace shohin::cpu {
namespace {

// In floats.
struct ScratchSizes {
  size_t normed;
  size_t projected;
  size_t mixed;
  size_t attention;
  size_t logits;
  Multiplier::Limits products;

  ScratchSizes(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
    const Config& config = model.config();
    const ActivationWidths widths = activation_widths(model, blocks);
    const size_t rows = capacity.batch_rows;
    normed = rows * config.embedding;
    projected = rows * widths.projected;
    mixed = rows * widths.mixed;
    attention = attention_scratch_floats(config.attention, rows);
    logits = blocks.back() == model.head_index() ? std::min(rows, kMaxHeadRows) * config.vocabulary : 0;
    products = {rows, std::max(widths.mixed, config.embedding)};
  }
};

size_t matrix_bytes(const Model& model, std::span<const size_t> blocks) {
  size_t bytes = 0;
  for (const size_t index : blocks) {
    for (const Stack* stack : model.blocks()[index].stacks()) bytes += Matrix::bytes(*stack);
  }
  return bytes;
}

Pages floats(size_t count) { return {count * sizeof(float), Pages::Use::kStreamed}; }

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Model& model, std::span<const size_t> blocks, const Capacity& capacity, const Kernels& kernels,
             ThreadPool& pool, const ScratchSizes& sizes)
      : model_(model),
        config_(model.config()),
        capacity_(capacity),
        kernels_(kernels),
        pool_(pool),
        multiplier_(kernels, pool, model.rotation(), sizes.products),
        weights_(matrix_bytes(model, blocks), Pages::Use::kStreamed),
        normed_(floats(sizes.normed)),
        projected_(floats(sizes.projected)),
        mixed_(floats(sizes.mixed)),
        attention_scratch_(floats(sizes.attention)),
        logits_(floats(sizes.logits)) {
    uint8_t* home = weights_.data();
    for (const size_t index : blocks) {
      const Block& block = model.blocks()[index];
      Loaded& loaded = loaded_[index];
      for (const Stack* stack : block.stacks()) {
        Matrix& matrix = loaded.matrices.emplace_back(*stack, kernels, capacity.exact);
        matrix.load(model, pool, home);
        home += Matrix::bytes(*stack);
      }
      loaded.cell_bytes = cell_bytes(config_, block.kind, capacity);
      loaded.cells = Pages(loaded.cell_bytes * cell_count(block.kind, capacity), Pages::Use::kSparse);
    }
  }

  void run(const Batch& batch, BlockRange range, std::span<float> residual, const BlockTap& tap) override {
    for (size_t index = range.first; index < range.end; ++index) {
      if (index == model_.head_index()) {
        run_head(batch, residual);
      } else {
        run_block(index, batch, residual);
      }
      if (tap) tap(index);
    }
  }

  Logits logits(size_t head_row) const override {
    return {{logits_.data<float>() + head_row * config_.vocabulary, config_.vocabulary}, summaries_[head_row]};
  }

  void read_cell(size_t block, size_t cell, std::span<uint8_t> into) override {
    std::copy_n(loaded_.at(block).cell(cell), into.size(), into.data());
  }

  void write_cell(size_t block, size_t cell, Bytes from) override {
    std::copy(from.begin(), from.end(), loaded_.at(block).cell(cell));
  }

  void copy_cell(BlockKind kind, size_t from, size_t to) override {
    pool_.for_each(model_.blocks().size(), [&](size_t index, size_t) {
      const auto found = loaded_.find(index);
      if (found == loaded_.end() || model_.blocks()[index].kind != kind) return;
      std::copy_n(found->second.cell(from), found->second.cell_bytes, found->second.cell(to));
    });
  }

  size_t key_run() const override { return 1; }

 private:
  struct Loaded {
    std::vector<Matrix> matrices;  // As Block::stacks lists them.
    Pages cells;
    size_t cell_bytes = 0;

    uint8_t* cell(size_t index) const { return cells.data() + index * cell_bytes; }
  };

  void normalize(const Block& block, std::span<const float> residual, size_t from_row, size_t to_row) const {
    rms_norm(kernels_, &residual[from_row * config_.embedding], block.norm, config_.epsilon,
             normed_.data<float>() + to_row * config_.embedding);
  }

  void run_block(size_t index, const Batch& batch, std::span<float> residual) {
    const Block& block = model_.blocks()[index];
    const Loaded& loaded = loaded_.at(index);
    pool_.for_each(batch.rows, [&](size_t row, size_t) { normalize(block, residual, row, row); });
    for (size_t i = 0; i < block.inputs.size(); ++i) {
      multiplier_.multiply(loaded.matrices[i], normed_.data<float>(), batch.rows,
                           {projected_.data<float>(), block.projected_width()}, Multiplier::Write::kStore);
    }
    const MixerJob job{kernels_,
                       pool_,
                       config_,
                       capacity_,
                       block,
                       batch,
                       loaded.cells.data(),
                       projected_.data<float>(),
                       mixed_.data<float>()};
    if (block.kind == BlockKind::kDeltaNet) {
      mix_deltanet(job);
    } else if (block.kind == BlockKind::kAttention) {
      mix_attention(job, attention_scratch_.data<float>());
    } else {
      swiglu(batch.rows);
    }
    multiplier_.multiply(loaded.matrices.back(), mixed_.data<float>(), batch.rows, {residual.data(), config_.embedding},
                         Multiplier::Write::kAdd);
  }

  void swiglu(size_t rows) const {
    constexpr size_t kStep = 2048;
    const size_t width = config_.feed_forward;
    const size_t parts = ceil_div(width, kStep);
    pool_.for_each(rows * parts, [&](size_t task, size_t) {
      const size_t row = task / parts;
      const size_t first = task % parts * kStep;
      const float* gate = projected_.data<float>() + row * 2 * width + first;
      float* out = mixed_.data<float>() + row * width + first;
      kernels_.times_silu(gate + width, gate, std::min(kStep, width - first), out);
    });
  }

  void run_head(const Batch& batch, std::span<const float> residual) {
    const size_t rows = batch.head_rows.size();
    for (size_t row = 0; row < rows; ++row) normalize(model_.blocks().back(), residual, batch.head_rows[row], row);
    multiplier_.multiply(loaded_.at(model_.head_index()).matrices.front(), normed_.data<float>(), rows,
                         {logits_.data<float>(), config_.vocabulary}, Multiplier::Write::kStore);
    pool_.for_each(rows, [&](size_t row, size_t) { summaries_[row] = summarize(kernels_, logits(row).values); });
  }

  const Model& model_;
  const Config& config_;
  Capacity capacity_;
  const Kernels& kernels_;
  ThreadPool& pool_;
  Multiplier multiplier_;
  Pages weights_;
  Pages normed_;
  Pages projected_;
  Pages mixed_;
  Pages attention_scratch_;
  Pages logits_;
  std::array<std::vector<RunSummary>, kMaxHeadRows> summaries_;
  std::map<size_t, Loaded> loaded_;
};

}  // namespace

MemoryUse plan_memory(const Model& model, std::span<const size_t> blocks, const Capacity& capacity, size_t threads) {
  if (blocks.empty()) return {};
  MemoryUse use = cell_memory(model, blocks, capacity);
  use.weights = matrix_bytes(model, blocks);
  for (const size_t index : blocks) use.weights += model.blocks()[index].vector_bytes();
  const ScratchSizes sizes(model, blocks, capacity);
  use.scratch = (sizes.normed + sizes.projected + sizes.mixed + sizes.attention + sizes.logits) * sizeof(float) +
                Multiplier::scratch_bytes(model.rotation(), sizes.products, threads);
  return use;
}

std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                                      const Kernels& kernels, ThreadPool& pool) {
  return std::make_unique<CpuBackend>(model, blocks, capacity, kernels, pool, ScratchSizes(model, blocks, capacity));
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
  decode_row(table.type, model.file().copy({table.row(static_cast<size_t>(token)), table.row_bytes()}).data(), row);
  const Rotation& rotation = model.rotation();
  if (!rotation.embedding) return;
  kernels.hadamard(row.data(), rotation.block_size, row.size());
  kernels.scale_by(row.data(), 1 / std::sqrt(static_cast<float>(rotation.block_size)),
                   rotation.signs.at(row.size()).data(), row.size(), row.data());
}

}  // namespace shohin::cpu
