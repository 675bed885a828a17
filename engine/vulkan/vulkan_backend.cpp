#include <algorithm>

#include "platform/stopwatch.h"
#include "vulkan/mixer_dispatches.h"
#include "vulkan/program.h"

namespace shohin::vulkan {
namespace {

// Stands in for an allocator, and adds up the bytes that a layout would take.
struct ByteCounter {
  size_t bytes = 0;

  Region operator()(size_t size) {
    bytes += round_up(size, Arena::kAlignment);
    return {};
  }
};

size_t staging_bytes(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config) {
  ByteCounter counter;
  lay_out_staging(model, sublayers, cache_config, std::ref(counter));
  return counter.bytes;
}

// Returns a sublayer whose vectors `put` has placed, and whose matrices are not loaded yet.
template <class Put>
DeviceSublayer lay_out_sublayer(const Sublayer& sublayer, const Put& put) {
  DeviceSublayer device_sublayer{.sublayer = &sublayer,
                                 .norm = put(sublayer.norm),
                                 .convolution = put(sublayer.convolution),
                                 .decay_rate = put(sublayer.decay_rate),
                                 .decay_bias = put(sublayer.decay_bias),
                                 .head_norm = put(sublayer.head_norm),
                                 .query_norm = put(sublayer.query_norm),
                                 .key_norm = put(sublayer.key_norm)};
  for (const FusedLinear* fused : sublayer.fused_linears()) device_sublayer.matrices.emplace_back(sublayer, *fused);
  return device_sublayer;
}

class VulkanBackend final : public Backend {
 public:
  VulkanBackend(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                const Target& target, Device& device, ThreadPool& pool, const MemoryUse& memory)
      : pool_(pool),
        device_(device),
        arena_(device_, memory.total() - memory.kv),
        kv_pages_(device_, memory.kv / cache_config.pages, cache_config.pages),
        transfer_(device_),
        host_buffer_(device_, staging_bytes(model, sublayers, cache_config), Buffer::Home::kHost),
        pipelines_(device_),
        device_model_{model, cache_config,
                      find_device_features(target, cache_config.exact, device_, pipelines_, transfer_, pool)},
        tuner_(target, device_, pipelines_, device_model_, pool) {
    ByteCounter used;
    device_model_.staging = lay_out_staging(model, sublayers, cache_config, [&](size_t bytes) {
      const Region part = host_buffer_.whole().part(used.bytes, bytes);
      used(bytes);
      return part;
    });
    device_model_.workspace =
        lay_out_workspace(model, sublayers, cache_config, [this](size_t bytes) { return arena_.take(bytes); });
    const auto put = [this](const std::vector<float>& values) {
      const Region region = arena_.take(values.size() * sizeof(float));
      transfer_.upload(bytes_of(values), region);
      return region;
    };
    for (const auto& [width, signs] : model.hadamard().signs) device_model_.signs[width] = put(signs);
    size_t page_bytes = 0;
    for (const size_t index : sublayers) {
      const Sublayer& sublayer = model.sublayers()[index];
      DeviceSublayer& device_sublayer = device_model_.sublayers[index] = lay_out_sublayer(sublayer, put);
      const size_t bytes = cache_entry_bytes(model.config(), sublayer.kind, cache_config);
      if (sublayer.kind == SublayerKind::kAttention) {
        device_sublayer.page_offset = std::exchange(page_bytes, page_bytes + bytes);
      } else {
        device_sublayer.state_slots = arena_.take(bytes * cache_entry_count(sublayer.kind, cache_config));
      }
      for (Matrix& matrix : device_sublayer.matrices)
        matrix.load(arena_, transfer_, pool, [&] { model.release(matrix.fused()); });
    }
  }

  ~VulkanBackend() override { device_.api().vkDeviceWaitIdle(device_.handle()); }

  void run(const Batch& batch, SublayerRange range, std::span<float> residual, const SublayerTap& tap) override {
    const bool has_head = range.end > device_model_.model.head_index();
    const Program::Mode mode = tap ? Program::Mode::kTapped : profile_ ? Program::Mode::kTimed : Program::Mode::kPlain;
    const Program::Shape shape = Program::shape_of(device_model_.model, batch, range, mode);
    Program& program =
        programs_.try_emplace(shape, shape, device_, pipelines_, device_model_, tuner_, pool_).first->second;
    dispatches_ += program.dispatches();

    const Stopwatch watch;
    const BatchBuffers& host = device_model_.staging.batch;
    write_batch(device_model_.model.config(), batch, residual, query_tile(device_model_.mixer_context(), shape.rows),
                kv_pages_, host);
    const auto fetch_residual = [&] { std::memcpy(residual.data(), host.residual.host, residual.size_bytes()); };
    size_t index = range.first;
    program.run([&] {
      if (index != device_model_.model.head_index()) fetch_residual();
      tap(index++);
    });
    if (!has_head) fetch_residual();
    if (mode != Program::Mode::kTimed) return;
    profile_->seconds += watch.seconds();
    ++profile_->runs;
    program.add_times(batch, *profile_);
  }

  Logits logits(size_t logits_row) const override {
    const size_t vocab_size = device_model_.model.config().vocab_size;
    const size_t runs = ceil_div(vocab_size, kLogitRun);
    const auto row_of = [&](const HeadBuffers& all) {
      return HeadBuffers{all.logits.part(logits_row * vocab_size * sizeof(float), vocab_size * sizeof(float)),
                         all.summaries.part(logits_row * runs * sizeof(RunSummary), runs * sizeof(RunSummary))};
    };
    const HeadBuffers from = row_of(device_model_.workspace.head);
    const HeadBuffers to = row_of(device_model_.staging.head);
    device_.run_once([&](VkCommandBuffer commands) {
      record_copy(device_, commands, from.logits, to.logits);
      record_copy(device_, commands, from.summaries, to.summaries);
    });
    return {{reinterpret_cast<const float*>(to.logits.host), vocab_size},
            {reinterpret_cast<const RunSummary*>(to.summaries.host), runs}};
  }

  std::optional<TopK> top_k(size_t logits_row) const override {
    const auto& record = reinterpret_cast<const TopKRecord*>(device_model_.staging.top_k_records.host)[logits_row];
    if (record.count > TopKRecord::kCapacity) return {};
    return TopK{std::span(record.candidates).first(record.count), record.floor, record.row};
  }

  void read_cache_entry(size_t sublayer, size_t index, std::span<uint8_t> into) override {
    transfer_.download(cache_entry(device_model_.sublayers.at(sublayer), index), into);
  }

  void write_cache_entry(size_t sublayer, size_t index, Bytes from) override {
    transfer_.upload(from, cache_entry(device_model_.sublayers.at(sublayer), index));
  }

  void copy_cache_entry(SublayerKind kind, size_t from, size_t to) override {
    device_.run_once([&](VkCommandBuffer commands) {
      for (const auto& [index, device_sublayer] : device_model_.sublayers) {
        if (device_sublayer.sublayer->kind == kind)
          record_copy(device_, commands, cache_entry(device_sublayer, from), cache_entry(device_sublayer, to));
      }
    });
  }

  bool prepare_more() override {
    if (!tuner_.measures() || unprepared_rows_ > bucket_of(device_model_.cache_config.max_batch_tokens)) return false;
    const size_t rows = std::exchange(unprepared_rows_, 2 * unprepared_rows_);
    std::vector<Dispatch> all;
    for (const auto& [index, device_sublayer] : device_model_.sublayers) {
      const bool head = device_sublayer.sublayer->kind == SublayerKind::kHead;
      if (head && rows > kMaxLogitsRows) continue;
      const SublayerRange whole{0, device_model_.model.sublayers().size()};
      std::ranges::move(sublayer_dispatches(device_model_, index, whole, tuner_.choose(rows, head)),
                        std::back_inserter(all));
    }
    pipelines_.compile(all, pool_);
    pipelines_.save_cache();
    return true;
  }

  size_t key_run() const override { return 16; }
  size_t dispatch_count() const override { return dispatches_; }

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
  Region cache_entry(const DeviceSublayer& device_sublayer, size_t index) {
    const size_t bytes =
        cache_entry_bytes(device_model_.model.config(), device_sublayer.sublayer->kind, device_model_.cache_config);
    if (device_sublayer.sublayer->kind == SublayerKind::kAttention)
      return kv_pages_.page(index).part(device_sublayer.page_offset, bytes);
    return device_sublayer.state_slots.part(index * bytes, bytes);
  }

  ThreadPool& pool_;
  Device& device_;
  Arena arena_;
  KvPages kv_pages_;
  Transfer transfer_;
  Buffer host_buffer_;
  Pipelines pipelines_;
  DeviceModel device_model_;
  Tuner tuner_;
  std::map<Program::Shape, Program> programs_;
  std::optional<Profile> profile_;
  size_t dispatches_ = 0;
  size_t unprepared_rows_ = 1;
};

}  // namespace

GpuMemoryUse plan_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config) {
  // An estimate of the host memory of the driver, its compiler and the compiled shaders.
  constexpr size_t kDriverBytes = 150'000'000;
  GpuMemoryUse use{cache_memory(model, sublayers, cache_config),
                   kDriverBytes + Transfer::kBytes + staging_bytes(model, sublayers, cache_config)};
  ByteCounter weights;
  const auto count = [&weights](const std::vector<float>& values) { return weights(values.size() * sizeof(float)); };
  for (const auto& [width, signs] : model.hadamard().signs) count(signs);
  for (const size_t index : sublayers) {
    for (const Matrix& matrix : lay_out_sublayer(model.sublayers()[index], count).matrices) weights(matrix.bytes());
  }
  ByteCounter scratch;
  lay_out_workspace(model, sublayers, cache_config, std::ref(scratch));
  use.device.weights = weights.bytes;
  use.device.scratch = scratch.bytes;
  return use;
}

std::shared_ptr<Device> open_device(const Target& target) {
  return std::make_shared<Device>(target.device, target.tier);
}

std::unique_ptr<Backend> make_backend(const Model& model, std::span<const size_t> sublayers,
                                      const CacheConfig& cache_config, const Target& target, Device& device,
                                      ThreadPool& pool) {
  return std::make_unique<VulkanBackend>(model, sublayers, cache_config, target, device, pool,
                                         plan_memory(model, sublayers, cache_config).device);
}

}  // namespace shohin::vulkan
