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

  size_t max_tokens = 0;  // The most draft tokens per step. 0 turns speculative decoding off.
  // The cost of each extra token in a step, as a fraction of a one-token step. If this is unset, it is measured.
  std::optional<double> token_cost;
};

struct EngineOptions {
  static constexpr size_t kDefaultContext = 4096;
  static constexpr size_t kMaxThreads = 1024;
  static constexpr size_t kMaxBatch = 2048;
  static constexpr size_t kMaxSlots = 256;
  static constexpr size_t kMaxSnapshots = 64;

  // kAuto uses a hardware GPU if there is one. kVulkan requires a Vulkan device, and accepts a software one.
  enum class Backend : uint8_t { kAuto, kCpu, kVulkan };

  Backend backend = Backend::kAuto;
  std::string device;  // A device's index, or part of its name.
  std::optional<size_t> gpu_layers;
  std::string place;                 // Placement rules, or "auto".
  std::optional<size_t> gpu_memory;  // The most bytes to allocate on the GPU.
  std::string cpu_kernels = "auto";
  std::string gpu_kernels = "auto";
  std::string gpu_tuning = "auto";  // See vulkan::Target.
  size_t threads = 0;               // 0 means one per core.
  // The size of the KV cache in tokens, shared by all slots. 0 means kDefaultContext, or the model's limit if lower.
  size_t context = 0;
  size_t batch = 512;
  size_t slots = 1;
  bool exact = false;
  KvType keys = KvType::kF16;
  KvType values = KvType::kF16;
  size_t cache_bytes = 0;  // For the prefix cache. Each snapshot in it takes one recurrent state and one KV page.
  DraftOptions drafts;
};

// Accepts "auto", "cpu" or "vulkan", in upper or lower case.
std::optional<EngineOptions::Backend> backend_named(std::string_view name);
// Returns `asked`, or one thread per core if that is 0.
size_t threads_to_use(size_t asked);

// All the choices that an engine is built from, and the memory that they need. It is made before anything is allocated.
struct Plan {
  Placement placement;
  const cpu::Kernels* cpu_kernels = nullptr;
  std::optional<vulkan::Target> gpu;  // Set if any sublayer is on the GPU.
  std::string no_gpu_because;         // Why no GPU is used, if the choice was automatic.
  size_t threads = 0;
  size_t context = 0;
  size_t max_sequence_length = 0;  // The context size, or the model's limit if that is lower.
  CacheConfig cache_config;
  DraftOptions drafts;
  MemoryUse cpu_memory;
  MemoryUse gpu_memory;
  size_t repacking_growth = 0;  // How many more bytes the repacked weights take than in the file.

  size_t total_memory() const { return cpu_memory.total() + gpu_memory.total(); }
  // Returns one name, such as "f16", or "keys/values" if the two types differ.
  std::string kv_types() const;
  // Returns a few lines for display.
  std::string describe() const;
  // Throws, giving the sizes, if a device has too little free memory.
  void require_memory(size_t spare_bytes = 0) const;
};

Plan make_plan(const Model& model, const EngineOptions& options);

// The options that the user did not set, and that may therefore be reduced to fit in memory.
struct Reducible {
  bool slots = false;
  bool context = false;
  bool cache = false;
  bool batch = false;
};
// Halves the reducible options in rotation, and the batch size only after the others, until the plan fits in free
// memory with some headroom. The smallest plan is accepted without headroom.
Plan make_fitting_plan(const Model& model, EngineOptions options, Reducible reducible);

}  // namespace shohin
