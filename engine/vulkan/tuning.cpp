#include "vulkan/tuning.h"

#include <algorithm>

#include "vulkan/arguments.h"
#include "vulkan/timestamps.h"

namespace shohin::vulkan {
namespace {

// Raise this number when a change to the matmul shaders or their tile configs makes earlier timings wrong.
constexpr std::string_view kCacheStem = "tuning-2";
constexpr size_t kRounds = 3;

std::string subject_of(size_t rows, Family family, const std::string& matmul) {
  return fmt::format("{}, batch {}, {}", matmul, rows, name_of(family));
}

const TileConfig* find_tile_config(std::span<const TileConfig> configs, const std::string& name) {
  const auto found = std::ranges::find(configs, name, &TileConfig::name);
  return found != configs.end() ? &*found : nullptr;
}

// Whether 1-bit and 2-bit matrices read the same operand. It has room for the fragments of only one of them.
bool mixes_bit_widths(const DeviceModel& device_model) {
  return std::ranges::any_of(device_model.sublayers, [](const auto& entry) {
    size_t forms = 0;
    for (const FusedLinear& fused : entry.second.sublayer->inputs) forms |= form_of(Family::kNarrow, fused.type);
    return (forms & kFragments1BitForm) != 0 && (forms & kFragments2BitForm) != 0;
  });
}

}  // namespace

Tuner::Tuner(const Target& target, const Device& device, Pipelines& pipelines, const DeviceModel& device_model,
             ThreadPool& pool)
    : device_(device),
      pipelines_(pipelines),
      device_model_(device_model),
      pool_(pool),
      fixed_tile_config_(target.fixed_tile_config().value_or(0)) {
  if (target.fixed_tile_config() || device_model.cache_config.exact) return;
  if (target.pins_tuning()) {
    file_.emplace(target.tuning, TimingFile::Owner::kUser);
  } else if (!target.device.software && device.seconds_per_tick() > 0) {
    file_.emplace(pipelines.cache_path(kCacheStem), TimingFile::Owner::kCache);
  }
}

// Returns the kernel families that are worth trying for this bucket. Without tuning, the first is used.
std::vector<Family> Tuner::families_for(size_t rows) const {
  const DeviceFeatures& features = device_model_.features;
  const Family vector = family_of(features.vector_tier);
  if (features.matrix_side == 0 || rows == 1) return {vector};
  if (features.narrow_matrices && rows <= kLargeBatch && !mixes_bit_widths(device_model_)) {
    if (rows == kLargeBatch) return {Family::kMatrix, Family::kNarrow};
    return {Family::kNarrow, rows <= 8 ? vector : Family::kMatrix};
  }
  if (rows <= 2 && vector == Family::kDot) return {vector};
  if (rows > 8 && features.weights_in_registers()) return {Family::kMatrix};
  return {Family::kMatrix, vector};
}

std::vector<Dispatch> Tuner::matmuls(const KernelChoice& choice, bool head) const {
  std::vector<Dispatch> all;
  for (const auto& [index, device_sublayer] : device_model_.sublayers) {
    if (head != (device_sublayer.sublayer->kind == SublayerKind::kHead)) continue;
    for (Dispatch& dispatch :
         sublayer_dispatches(device_model_, index, {0, device_model_.model.sublayers().size()}, choice)) {
      dispatch.next = Dispatch::Next::kWaits;
      if (!dispatch.variant.empty()) all.push_back(std::move(dispatch));
    }
  }
  return all;
}

std::map<std::string, Tuner::Options> Tuner::options_of(size_t rows, Family family, bool head) const {
  std::map<std::string, Options> options;
  const auto note = [&options](const std::string& matmul, std::span<const TileConfig> configs) {
    options[matmul].configs.assign(configs.begin(), configs.end());
    ++options[matmul].matrices;
    return configs.front();
  };
  matmuls({rows, family, note}, head);
  return options;
}

// The matmuls take turns as they do in the model, so that none finds its weights in a cache.
void Tuner::measure(size_t rows, Family family, bool head, const std::map<std::string, Options>& options) {
  const size_t samples = std::clamp<size_t>(kLargeBatch / rows, 1, 6);
  std::vector<std::vector<Dispatch>> trials;
  for (size_t attempt = 0;
       std::ranges::any_of(options, [attempt](const auto& o) { return attempt < o.second.configs.size(); });
       ++attempt) {
    const auto pick = [attempt](const std::string&, std::span<const TileConfig> configs) {
      return configs[std::min(attempt, configs.size() - 1)];
    };
    std::map<std::string, size_t> taken;
    std::vector<Dispatch>& trial = trials.emplace_back(matmuls({rows, family, pick}, head));
    std::erase_if(trial, [&](const Dispatch& dispatch) {
      const auto wanted = options.find(dispatch.name);
      return wanted == options.end() || attempt >= wanted->second.configs.size() || ++taken[dispatch.name] > samples;
    });
  }
  std::vector<Dispatch> all;
  for (const std::vector<Dispatch>& trial : trials) all.insert(all.end(), trial.begin(), trial.end());
  pipelines_.compile(all, pool_);

  // Matmuls read only the token counts from the header, so it can be filled with that one number.
  const Region& header = device_model_.workspace.batch.header;
  device_.run_once([&](VkCommandBuffer commands) {
    device_.api().vkCmdFillBuffer(commands, header.buffer, header.offset, header.size, static_cast<uint32_t>(rows));
  });
  // Each round runs every trial, so that a GPU whose clock is still rising favours none of them.
  std::map<std::string, std::map<std::string, double>> fastest;
  for (size_t round = 0; round < kRounds; ++round) {
    for (const std::vector<Dispatch>& trial : trials) {
      const Timestamps timestamps(device_, trial.size());
      device_.run_once([&](VkCommandBuffer commands) { timestamps.record(commands, pipelines_, trial, 0); });
      const std::vector<double> seconds = timestamps.seconds();
      std::map<std::pair<std::string, std::string>, std::pair<double, size_t>> totals;
      for (size_t i = 0; i < trial.size(); ++i) {
        auto& [total, calls] = totals[{trial[i].name, trial[i].variant}];
        total += seconds[i];
        ++calls;
      }
      for (const auto& [which, sum] : totals) {
        const double each = sum.first / static_cast<double>(sum.second);
        double& known = fastest[which.first].try_emplace(which.second, each).first->second;
        known = std::min(known, each);
      }
    }
  }
  for (const auto& [matmul, variants] : fastest) {
    const auto best = std::ranges::min_element(variants, {}, [](const auto& variant) { return variant.second; });
    file_.value().set(subject_of(rows, family, matmul), {best->second, best->first});
  }
  file_.value().save();
}

// Returns the fastest tile configs of one family, and the seconds that all the matmuls take with them.
std::pair<KernelChoice, double> Tuner::best_of(size_t rows, Family family, bool head) {
  const std::map<std::string, Options> options = options_of(rows, family, head);
  std::map<std::string, Options> unknown = options;
  std::erase_if(unknown, [&](const auto& entry) {
    const auto timing = file_->find(subject_of(rows, family, entry.first));
    return timing && find_tile_config(entry.second.configs, timing->variant) != nullptr;
  });
  if (!unknown.empty()) measure(rows, family, head, unknown);

  std::map<std::string, std::string> winners;
  double seconds = 0;
  for (const auto& [matmul, option] : options) {
    const TimingFile::Timing timing = file_.value().find(subject_of(rows, family, matmul)).value();
    winners[matmul] = timing.variant;
    seconds += timing.seconds * static_cast<double>(option.matrices);
  }
  // Two matrices of one name can differ in where their results go, and so in the tile configs that fit them.
  const auto pick = [winners](const std::string& matmul, std::span<const TileConfig> configs) {
    const TileConfig* winner = find_tile_config(configs, winners.at(matmul));
    return winner != nullptr ? *winner : configs.front();
  };
  return {{rows, family, pick}, seconds};
}

const KernelChoice& Tuner::choose(size_t rows, bool head) {
  if (const auto known = choices_.find({rows, head}); known != choices_.end()) return known->second;
  const std::vector<Family> families = families_for(rows);
  const auto fixed = [this](const std::string&, std::span<const TileConfig> configs) {
    return configs[fixed_tile_config_ % configs.size()];
  };
  if (!file_) return choices_[{rows, head}] = {rows, families.front(), fixed};
  std::vector<std::pair<KernelChoice, double>> timed;
  timed.reserve(families.size());
  for (const Family family : families) timed.push_back(best_of(rows, family, head));
  return choices_[{rows, head}] = std::ranges::min_element(timed, {}, &std::pair<KernelChoice, double>::second)->first;
}

}  // namespace shohin::vulkan
