#include <algorithm>
#include <tuple>

#include "vulkan/recorder.h"

namespace shohin::vulkan {
namespace {

// Weights times rows in one submission: a fraction of a second on the slowest GPU, well inside any watchdog.
constexpr size_t kMaxSubmissionWork = 200'000'000'000;

// Adds up what a layout would take.
struct Tally {
  size_t bytes = 0;

  Region operator()(size_t size) {
    bytes += round_up(size, Arena::kAlignment);
    return {};
  }
};

size_t host_batch_bytes(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  Tally tally;
  lay_out_batch(model, blocks, capacity, std::ref(tally));
  return tally.bytes;
}

// A block with its vectors placed by `put`, and its matrices not loaded yet.
template <class Put>
ResidentBlock lay_out_block(const Block& block, const Put& put) {
  ResidentBlock resident{.block = &block,
                         .norm = put(block.norm),
                         .convolution = put(block.convolution),
                         .decay_rate = put(block.decay_rate),
                         .decay_bias = put(block.decay_bias),
                         .head_norm = put(block.head_norm),
                         .query_norm = put(block.query_norm),
                         .key_norm = put(block.key_norm)};
  for (const Stack* stack : block.stacks()) resident.matrices.emplace_back(block, *stack);
  return resident;
}

class VulkanBackend final : public Backend {
 public:
  VulkanBackend(const Model& model, std::span<const size_t> blocks, const Capacity& capacity, const Target& target,
                ThreadPool& pool, const MemoryUse& memory)
      : model_(model),
        capacity_(capacity),
        integer_dot_(target.integer_dot),
        device_(target.device),
        arena_(device_, memory.total() - memory.kv),
        kv_pages_(device_, memory.kv / capacity.pages, capacity.pages),
        transfer_(device_),
        host_buffer_(device_, host_batch_bytes(model, blocks, capacity), Buffer::Home::kHost),
        pipelines_(device_) {
    Tally used;
    host_ = lay_out_batch(model, blocks, capacity, [&](size_t bytes) {
      const Region part = host_buffer_.whole().part(used.bytes, bytes);
      used(bytes);
      return part;
    });
    residents_.workspace =
        lay_out_workspace(model, blocks, capacity, [this](size_t bytes) { return arena_.take(bytes); });
    const auto put = [this](const std::vector<float>& values) {
      const Region region = arena_.take(values.size() * sizeof(float));
      transfer_.upload(bytes_of(values), region);
      return region;
    };
    for (const auto& [width, signs] : model.rotation().signs) residents_.signs[width] = put(signs);
    size_t page_bytes = 0;
    for (const size_t index : blocks) {
      const Block& block = model.blocks()[index];
      ResidentBlock& resident = residents_.blocks[index] = lay_out_block(block, put);
      const size_t bytes = cell_bytes(model.config(), block.kind, capacity);
      if (block.kind == BlockKind::kAttention) {
        resident.page_offset = std::exchange(page_bytes, page_bytes + bytes);
      } else {
        resident.cells = arena_.take(bytes * cell_count(block.kind, capacity));
      }
      for (Matrix& matrix : resident.matrices) matrix.load(model, arena_, transfer_, pool);
    }
  }

  ~VulkanBackend() override { device_.api().vkDeviceWaitIdle(device_.handle()); }

  void run(const Batch& batch, BlockRange range, std::span<float> residual, const BlockTap& tap) override {
    write_batch(model_.config(), batch, residual, kv_pages_, host_);
    const bool has_head = range.end > model_.head_index();
    const Recorder::Shape shape{range, bucket_of(batch.rows), has_head ? bucket_of(batch.head_rows.size()) : 0};
    const auto fetch_residual = [&] { std::memcpy(residual.data(), host_.residual.host, residual.size_bytes()); };
    size_t index = range.first;
    const Program& chosen = program(shape, tap != nullptr);
    dispatches_ += chosen.dispatches;
    for (const Owned<VkCommandBuffer>& commands : chosen.submissions) {
      device_.submit(commands.get());
      if (!tap) continue;
      device_.wait();
      fetch_residual();
      tap(index++);
    }
    device_.wait();
    if (!has_head) fetch_residual();
  }

  Logits logits(size_t head_row) const override {
    const size_t vocabulary = model_.config().vocabulary;
    const size_t runs = ceil_div(vocabulary, kLogitRun);
    return {{reinterpret_cast<const float*>(host_.logits.host) + head_row * vocabulary, vocabulary},
            {reinterpret_cast<const RunSummary*>(host_.summaries.host) + head_row * runs, runs}};
  }

  void read_cell(size_t block, size_t index, std::span<uint8_t> into) override {
    transfer_.download(cell(residents_.blocks.at(block), index), into);
  }

  void write_cell(size_t block, size_t index, Bytes from) override {
    transfer_.upload(from, cell(residents_.blocks.at(block), index));
  }

  void copy_cell(BlockKind kind, size_t from, size_t to) override {
    device_.run_once([&](VkCommandBuffer commands) {
      for (const auto& [index, resident] : residents_.blocks) {
        if (resident.block->kind == kind) record_copy(device_, commands, cell(resident, from), cell(resident, to));
      }
    });
  }

  size_t key_run() const override { return 4; }
  size_t dispatches_so_far() const override { return dispatches_; }

 private:
  struct Program {
    std::vector<Owned<VkCommandBuffer>> submissions;  // With a tap there is one for each block.
    size_t dispatches = 0;
  };

  Region cell(const ResidentBlock& resident, size_t index) {
    const size_t bytes = cell_bytes(model_.config(), resident.block->kind, capacity_);
    if (resident.block->kind == BlockKind::kAttention) return kv_pages_.page(index).part(resident.page_offset, bytes);
    return resident.cells.part(index * bytes, bytes);
  }

  const Program& program(const Recorder::Shape& shape, bool tapped) {
    Program& known = programs_[{shape.range.first, shape.range.end, shape.rows, shape.head_rows, tapped}];
    if (known.submissions.empty()) {
      known = record_program(shape, tapped);
      pipelines_.save_cache();
    }
    return known;
  }

  Program record_program(const Recorder::Shape& shape, bool tapped) {
    Recorder recorder(model_, capacity_, integer_dot_, residents_, pipelines_, shape);
    Program recorded;
    const size_t before = pipelines_.recorded_so_far();
    for (size_t index = shape.range.first; index < shape.range.end;) {
      recorded.submissions.push_back(device_.record([&](VkCommandBuffer commands) {
        if (index == shape.range.first) record_upload(commands, shape.rows);
        size_t work = 0;
        do {
          for (const Stack* stack : model_.blocks()[index].stacks()) work += stack->rows * stack->columns * shape.rows;
          recorder.record(commands, index++);
        } while (index < shape.range.end && !tapped && work < kMaxSubmissionWork);
        if (tapped || index == shape.range.end) record_download(commands, shape, index > model_.head_index());
      }));
    }
    recorded.dispatches = pipelines_.recorded_so_far() - before;
    return recorded;
  }

  // The part of a per-row buffer that this many rows use.
  Region first_rows(const Region& region, size_t rows) const {
    return region.part(0, region.size / bucket_of(capacity_.batch_rows) * rows);
  }

  void record_upload(VkCommandBuffer commands, size_t rows) {
    const BatchBuffers& batch = residents_.workspace.batch;
    const size_t page_bytes = std::min(rows, capacity_.slots) * capacity_.pages * sizeof(VkDeviceAddress);
    record_copy(device_, commands, host_.header, batch.header);
    record_copy(device_, commands, host_.segments, batch.segments);
    record_copy(device_, commands, host_.pages.part(0, page_bytes), batch.pages);
    record_copy(device_, commands, first_rows(host_.places, rows), batch.places);
    record_copy(device_, commands, first_rows(host_.rope, rows), batch.rope);
    record_copy(device_, commands, first_rows(host_.residual, rows), batch.residual);
    pipelines_.transfer_barrier(commands);
  }

  void record_download(VkCommandBuffer commands, const Recorder::Shape& shape, bool logits) {
    const BatchBuffers& batch = residents_.workspace.batch;
    pipelines_.transfer_barrier(commands);
    if (logits) {
      const size_t bytes = shape.head_rows * model_.config().vocabulary * sizeof(float);
      record_copy(device_, commands, batch.logits.part(0, bytes), host_.logits);
      record_copy(device_, commands, batch.summaries, host_.summaries);
    } else {
      record_copy(device_, commands, first_rows(batch.residual, shape.rows), host_.residual);
    }
  }

  const Model& model_;
  Capacity capacity_;
  bool integer_dot_;
  Device device_;
  Arena arena_;
  KvPages kv_pages_;
  Transfer transfer_;
  Buffer host_buffer_;
  BatchBuffers host_;
  Pipelines pipelines_;
  Residents residents_;
  std::map<std::tuple<size_t, size_t, size_t, size_t, bool>, Program> programs_;
  size_t dispatches_ = 0;
};

}  // namespace

GpuMemoryUse plan_memory(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  GpuMemoryUse use{cell_memory(model, blocks, capacity), Transfer::kBytes + host_batch_bytes(model, blocks, capacity)};
  Tally weights;
  const auto count = [&weights](const std::vector<float>& values) { return weights(values.size() * sizeof(float)); };
  for (const auto& [width, signs] : model.rotation().signs) count(signs);
  for (const size_t index : blocks) {
    for (const Matrix& matrix : lay_out_block(model.blocks()[index], count).matrices) weights(matrix.bytes());
  }
  Tally scratch;
  lay_out_workspace(model, blocks, capacity, std::ref(scratch));
  use.device.weights = weights.bytes;
  use.device.scratch = scratch.bytes;
  return use;
}

std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                                      const Target& target, ThreadPool& pool) {
  return std::make_unique<VulkanBackend>(model, blocks, capacity, target, pool,
                                         plan_memory(model, blocks, capacity).device);
}

}  // namespace shohin::vulkan
