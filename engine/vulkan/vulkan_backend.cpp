#include <algorithm>

#include "platform/stopwatch.h"
#include "vulkan/mixer_dispatches.h"
#include "vulkan/program.h"

namespace shohin::vulkan {
namespace {

// Adds up what a layout would take.
struct Tally {
  size_t bytes = 0;

  Region operator()(size_t size) {
    bytes += round_up(size, Arena::kAlignment);
    return {};
  }
};

size_t mailbox_bytes(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  Tally tally;
  lay_out_mailbox(model, blocks, capacity, std::ref(tally));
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
      : pool_(pool),
        device_(target.device, target.tier),
        arena_(device_, memory.total() - memory.kv),
        kv_pages_(device_, memory.kv / capacity.pages, capacity.pages),
        transfer_(device_),
        host_buffer_(device_, mailbox_bytes(model, blocks, capacity), Buffer::Home::kHost),
        pipelines_(device_),
        residents_{model, capacity, find_abilities(target, capacity.exact, device_, pipelines_, transfer_, pool)},
        tuner_(target, device_, pipelines_, residents_, pool) {
    Tally used;
    residents_.mailbox = lay_out_mailbox(model, blocks, capacity, [&](size_t bytes) {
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
    const bool has_head = range.end > residents_.model.head_index();
    const Program::Mode mode = tap ? Program::Mode::kTapped : profile_ ? Program::Mode::kTimed : Program::Mode::kPlain;
    const Program::Shape shape{range.first, range.end, bucket_of(batch.rows),
                               has_head ? bucket_of(batch.head_rows.size()) : 0, mode};
    Program& program =
        programs_.try_emplace(shape, shape, device_, pipelines_, residents_, tuner_, pool_).first->second;
    dispatches_ += program.dispatches();

    const Stopwatch watch;
    const BatchBuffers& host = residents_.mailbox.batch;
    write_batch(residents_.model.config(), batch, residual, query_tile(residents_, shape.rows), kv_pages_, host);
    const auto fetch_residual = [&] { std::memcpy(residual.data(), host.residual.host, residual.size_bytes()); };
    size_t index = range.first;
    program.run([&] {
      if (index != residents_.model.head_index()) fetch_residual();
      tap(index++);
    });
    if (!has_head) fetch_residual();
    if (mode != Program::Mode::kTimed) return;
    profile_->seconds += watch.seconds();
    ++profile_->runs;
    program.add_times(batch, *profile_);
  }

  Logits logits(size_t head_row) const override {
    const size_t vocabulary = residents_.model.config().vocabulary;
    const size_t runs = ceil_div(vocabulary, kLogitRun);
    const auto row_of = [&](const HeadBuffers& all) {
      return HeadBuffers{all.logits.part(head_row * vocabulary * sizeof(float), vocabulary * sizeof(float)),
                         all.summaries.part(head_row * runs * sizeof(RunSummary), runs * sizeof(RunSummary))};
    };
    const HeadBuffers from = row_of(residents_.workspace.head);
    const HeadBuffers to = row_of(residents_.mailbox.head);
    device_.run_once([&](VkCommandBuffer commands) {
      record_copy(device_, commands, from.logits, to.logits);
      record_copy(device_, commands, from.summaries, to.summaries);
    });
    return {{reinterpret_cast<const float*>(to.logits.host), vocabulary},
            {reinterpret_cast<const RunSummary*>(to.summaries.host), runs}};
  }

  std::optional<Shortlist> shortlist(size_t head_row) const override {
    const auto& record = reinterpret_cast<const ShortlistRecord*>(residents_.mailbox.shortlists.host)[head_row];
    if (record.count > ShortlistRecord::kCapacity) return {};
    return Shortlist{std::span(record.candidates).first(record.count), record.floor, record.row};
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

  bool prepare_more() override {
    if (!tuner_.measures() || unprepared_rows_ > bucket_of(residents_.capacity.batch_rows)) return false;
    const size_t rows = std::exchange(unprepared_rows_, 2 * unprepared_rows_);
    std::vector<Dispatch> all;
    for (const auto& [index, resident] : residents_.blocks) {
      const bool head = resident.block->kind == BlockKind::kHead;
      if (head && rows > kMaxHeadRows) continue;
      const BlockRange whole{0, residents_.model.blocks().size()};
      std::ranges::move(block_dispatches(residents_, index, whole, tuner_.choose(rows, head)), std::back_inserter(all));
    }
    pipelines_.compile(all, pool_);
    pipelines_.save_cache();
    return true;
  }

  size_t key_run() const override { return 16; }
  size_t dispatches_so_far() const override { return dispatches_; }

  Profile profile(const std::function<void()>& work) override {
    profile_.emplace();
    try {
      work();
    } catch (...) {
      profile_.reset();
      throw;
    }
    return std::exchange(profile_, {}).value();
  }

 private:
  Region cell(const ResidentBlock& resident, size_t index) {
    const size_t bytes = cell_bytes(residents_.model.config(), resident.block->kind, residents_.capacity);
    if (resident.block->kind == BlockKind::kAttention) return kv_pages_.page(index).part(resident.page_offset, bytes);
    return resident.cells.part(index * bytes, bytes);
  }

  ThreadPool& pool_;
  Device device_;
  Arena arena_;
  KvPages kv_pages_;
  Transfer transfer_;
  Buffer host_buffer_;
  Pipelines pipelines_;
  Residents residents_;
  Tuner tuner_;
  std::map<Program::Shape, Program> programs_;
  std::optional<Profile> profile_;
  size_t dispatches_ = 0;
  size_t unprepared_rows_ = 1;
};

}  // namespace

GpuMemoryUse plan_memory(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  // An allowance for the driver, its compiler and the shaders that it has made.
  constexpr size_t kDriverBytes = 150'000'000;
  GpuMemoryUse use{cell_memory(model, blocks, capacity),
                   kDriverBytes + Transfer::kBytes + mailbox_bytes(model, blocks, capacity)};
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
