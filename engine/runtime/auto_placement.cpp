#include "runtime/auto_placement.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "cpu/cpu_backend.h"
#include "model/timing_file.h"
#include "platform/files.h"
#include "platform/machine.h"
#include "platform/stopwatch.h"
#include "runtime/fastest_placement.h"

namespace shohin {
namespace {

// This many layers include every kind of sublayer, and are too large for the CPU's caches.
constexpr size_t kSampledLayers = 8;
constexpr size_t kTimedSteps = 7;
constexpr CacheConfig kOneToken{.max_batch_tokens = 1, .slots = 1, .pages = 1};
constexpr double kNever = std::numeric_limits<double>::infinity();

double middle_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

size_t weight_bytes(const Sublayer& sublayer) {
  size_t bytes = 0;
  for (const FusedLinear* fused : sublayer.fused_linears())
    bytes += gguf::encoded_bytes(fused->type, fused->rows * fused->columns);
  return bytes;
}

// The decode time of each kind of sublayer on the CPU and on the GPU, measured on a sample of layers and then cached.
class SublayerTimes {
 public:
  SublayerTimes(const Model& model, const Plan& plan)
      : model_(model),
        plan_(plan),
        gpu_(plan.gpu.value()),
        file_(gpu_.pins_tuning()
                  ? TimingFile(gpu_.tuning, TimingFile::Owner::kUser)
                  : TimingFile(user_cache_folder() / "shohin" / "block-times-1", TimingFile::Owner::kCache)),
        sample_(affordable_sample()) {
    const auto is_known = [this](size_t sublayer) {
      return file_.find(subject(sublayer, Place::kCpu)) && file_.find(subject(sublayer, Place::kGpu));
    };
    if (std::ranges::all_of(sample_, is_known) && (sample_.empty() || file_.find(round_trip_subject()))) return;
    ThreadPool pool(plan.threads);
    model.file().naming_errors([&] {
      measure(*cpu::make_backend(model, sample_, kOneToken, *plan.cpu_kernels, pool), Place::kCpu);
      measure(*vulkan::make_backend(model, sample_, kOneToken, gpu_, *vulkan::open_device(gpu_), pool), Place::kGpu);
    });
    file_.save();
  }

  double round_trip() const { return file_.find(round_trip_subject()).value_or(TimingFile::Timing{}).seconds; }

  // Estimates a sublayer's time from a sampled one of the same kind, in proportion to the bytes that it reads when half
  // of a slot's context is filled.
  double seconds(const Sublayer& sublayer, Place place) const {
    const auto twin =
        std::ranges::find(sample_, sublayer.kind, [this](size_t i) { return model_.sublayers()[i].kind; });
    if (twin == sample_.end()) return place == Place::kGpu ? kNever : 0;
    const size_t pages =
        sublayer.kind == SublayerKind::kAttention ? plan_.context / plan_.cache_config.slots / kPageTokens / 2 : 0;
    const size_t bytes =
        weight_bytes(sublayer) + pages * cache_entry_bytes(model_.config(), sublayer.kind, plan_.cache_config);
    return file_.find(subject(*twin, place)).value().seconds * static_cast<double>(bytes) /
           static_cast<double>(weight_bytes(model_.sublayers()[*twin]));
  }

 private:
  // The sample must also fit in the GPU's memory, so the LM head and the later layers are dropped if necessary.
  std::vector<size_t> affordable_sample() const {
    const auto fits = [this](std::span<const size_t> sublayers) {
      return vulkan::plan_memory(model_, sublayers, kOneToken).device.total() <= gpu_.device.free_bytes;
    };
    for (size_t num_layers = std::min(kSampledLayers, model_.config().num_layers); num_layers > 0; --num_layers) {
      std::vector<size_t> sublayers(2 * num_layers);
      std::iota(sublayers.begin(), sublayers.end(), 0);
      if (!fits(sublayers)) continue;
      sublayers.push_back(model_.head_index());
      if (!fits(sublayers)) sublayers.pop_back();
      return sublayers;
    }
    return {};
  }

  std::string device_name(Place place) const {
    if (place == Place::kGpu) return fmt::format("{}, {}", gpu_.device.name, gpu_.kernels());
    return fmt::format("{}, {} threads, {}", machine::cpu_name().value_or("cpu"), plan_.threads,
                       plan_.cpu_kernels->name);
  }

  std::string subject(size_t index, Place place) const {
    const Sublayer& sublayer = model_.sublayers()[index];
    return fmt::format("{} of {} bytes{} on {}", name_of(sublayer.kind), weight_bytes(sublayer),
                       sublayer.inputs.front().rotated ? ", rotated," : "", device_name(place));
  }

  std::string round_trip_subject() const { return "a round trip to " + device_name(Place::kGpu); }

  // Returns each range's median time. The ranges run in rotation, so that none finds its weights in a cache.
  std::vector<double> time_in_turn(Backend& backend, std::span<const SublayerRange> ranges) const {
    const uint32_t page = 0;
    Batch batch{.num_tokens = 1, .segments = {{.num_tokens = 1, .pages = {&page, 1}}}, .logits_indices = {0}};
    batch.rope.resize(model_.config().attention.rope.dimensions);
    std::vector<std::vector<double>> times(ranges.size());
    for (size_t step = 0; step < kTimedSteps; ++step) {
      for (size_t i = 0; i < ranges.size(); ++i) {
        std::vector<float> residual(model_.config().hidden_size, 1);
        const Stopwatch watch;
        backend.run(batch, ranges[i], residual, {});
        times[i].push_back(watch.seconds());
      }
      // At position 0, DeltaNet skips reading its state, which would not be typical.
      batch.segments.front().first_position = 1;
    }
    std::vector<double> medians(ranges.size());
    std::ranges::transform(times, medians.begin(), middle_of);
    return medians;
  }

  void measure(Backend& backend, Place place) {
    std::vector<SublayerRange> ranges;
    ranges.reserve(sample_.size());
    for (const size_t sublayer : sample_) ranges.push_back({sublayer, sublayer + 1});
    const std::vector<double> alone = time_in_turn(backend, ranges);
    double round_trip = 0;
    if (place == Place::kGpu) {
      // Running the sublayers together saves all host-device round trips but one, which reveals the cost of a round
      // trip.
      const size_t count = sample_.size() / 2 * 2;
      const double together = time_in_turn(backend, std::array{SublayerRange{0, count}}).front();
      const double apart = std::accumulate(alone.begin(), alone.begin() + static_cast<ptrdiff_t>(count), 0.0);
      round_trip = std::clamp((apart - together) / static_cast<double>(count - 1), 0.0, std::ranges::min(alone));
      file_.set(round_trip_subject(), {round_trip});
    }
    std::map<std::string, std::vector<double>> by_subject;
    for (size_t i = 0; i < sample_.size(); ++i) by_subject[subject(sample_[i], place)].push_back(alone[i] - round_trip);
    for (const auto& [name, times] : by_subject) file_.set(name, {middle_of(times)});
  }

  const Model& model_;
  const Plan& plan_;
  const vulkan::Target& gpu_;
  TimingFile file_;
  std::vector<size_t> sample_;
};

}  // namespace

Placement measured_placement(const Model& model, const Plan& plan) {
  const SublayerTimes times(model, plan);
  std::vector<size_t> sublayers(model.head_index());
  std::iota(sublayers.begin(), sublayers.end(), 0);
  const size_t shared_scratch = vulkan::plan_memory(model, sublayers, plan.cache_config).device.scratch;
  sublayers.push_back(model.head_index());
  const size_t head_scratch = vulkan::plan_memory(model, sublayers, plan.cache_config).device.scratch - shared_scratch;

  std::vector<SublayerCost> costs;
  for (const size_t index : sublayers) {
    const Sublayer& sublayer = model.sublayers()[index];
    MemoryUse use = vulkan::plan_memory(model, {&index, 1}, plan.cache_config).device;
    use.scratch = sublayer.kind == SublayerKind::kHead ? head_scratch : 0;
    costs.push_back({times.seconds(sublayer, Place::kCpu), times.seconds(sublayer, Place::kGpu), use.total()});
  }
  const size_t free = plan.gpu.value().device.free_bytes;
  return {model, fastest_places(costs, times.round_trip(), free - std::min(free, shared_scratch))};
}

}  // namespace shohin
