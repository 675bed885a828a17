#pragma once

#include <optional>
#include <string>

#include "cpu/kernels.h"
#include "model/backend.h"
#include "runtime/placement.h"
#include "vulkan/gpu.h"

namespace shohin {

struct DraftOptions {
  static constexpr size_t kMaxTokens = kMaxLogitsRows - 1;

  size_t max_tokens = 0;  // 0 turns drafts off.
  // What each further token adds to a step, as a share of a plain one. If it is not given, steps are timed.
  std::optional<double> token_cost;
};

struct EngineOptions {
  static constexpr size_t kDefaultContext = 4096;
  static constexpr size_t kMaxThreads = 1024;
  static constexpr size_t kMaxBatch = 2048;
  static constexpr size_t kMaxSlots = 256;
  static constexpr size_t kMaxSnapshots = 64;

  // kAuto takes a hardware GPU if there is one. kVulkan insists on a device, and accepts a software one.
  enum class Backend : uint8_t { kAuto, kCpu, kVulkan };

  Backend backend = Backend::kAuto;
  std::string device;  // An index or a part of a name.
  std::optional<size_t> gpu_layers;
  std::string place;                 // Rules, or "auto".
  std::optional<size_t> gpu_memory;  // The most bytes to take there.
  std::string cpu_kernels = "auto";
  std::string gpu_kernels = "auto";
  std::string gpu_tuning = "auto";  // See vulkan::Target.
  size_t threads = 0;               // 0: one for each core.
  size_t context = 0;  // Tokens of KV, shared by the slots. 0: kDefaultContext, or the model's limit if that is less.
  size_t batch = 512;
  size_t slots = 1;
  bool exact = false;
  KvType keys = KvType::kF16;
  KvType values = KvType::kF16;
  size_t cache_bytes = 0;  // For snapshots, each of which takes a recurrent state and a KV page.
  DraftOptions drafts;
};

// "auto", "cpu" or "vulkan", in any letter case.
std::optional<EngineOptions::Backend> backend_named(std::string_view name);
// 0 stands for one for each core.
size_t threads_to_use(size_t asked);

// Every choice that an engine is built from, made and sized before anything is allocated.
struct Plan {
  Placement placement;
  const cpu::Kernels* cpu_kernels = nullptr;
  std::optional<vulkan::Target> gpu;  // Present if any block is there.
  std::string no_gpu_because;         // When the CPU was chosen for want of a GPU.
  size_t threads = 0;
  size_t context = 0;
  size_t max_sequence_length = 0;  // The context, or the model's limit if that is less.
  CacheConfig cache_config;
  DraftOptions drafts;
  MemoryUse cpu_memory;
  MemoryUse gpu_memory;
  size_t repacking_growth = 0;  // By how much the matrices are larger in memory than in the file.

  size_t total_memory() const { return cpu_memory.total() + gpu_memory.total(); }
  // One name, or the keys' and the values'.
  std::string kv_types() const;
  // A few lines for people.
  std::string describe() const;
  // Fails, with the figures, if a device has too little free memory.
  void require_memory(size_t spare_bytes = 0) const;
};

Plan make_plan(const Model& model, const EngineOptions& options);

// What a server's user has left to be chosen.
struct Reducible {
  bool slots = false;
  bool context = false;
  bool cache = false;
  bool batch = false;
};
// Halves those, in turn and the batch last, until the plan fits in the memory that is free, if it can with some to
// spare.
Plan make_fitting_plan(const Model& model, EngineOptions options, Reducible reducible);

}  // namespace shohin
