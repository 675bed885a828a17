#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/kv_format.h"
#include "model/model.h"

// The interface between the runtime and a device (the CPU or a GPU).
namespace shohin {

// The number of positions in one KV page.
constexpr size_t kPageTokens = 64;
// The LM head computes at most this many rows of logits per run, which bounds the size of their buffer.
constexpr size_t kMaxLogitsRows = 16;

// Consecutive tokens of one sequence within a batch. A segment at position 0 starts from a zero recurrent state,
// whatever its slot contains.
struct Segment {
  size_t slot = 0;
  size_t first_row = 0;
  size_t num_tokens = 0;
  size_t first_position = 0;
  std::span<const uint32_t> pages;  // The sequence's page table, including the pages for this batch.
};

struct Batch {
  size_t num_tokens = 0;
  std::vector<Segment> segments;
  std::vector<float> rope;               // Each token's cosines and sines, from RopeConfig::fill.
  std::vector<uint32_t> logits_indices;  // The tokens of the batch whose logits are wanted.
};

struct SublayerRange {
  size_t first = 0;
  size_t end = 0;
};

struct CacheConfig {
  size_t max_batch_tokens = 0;
  size_t slots = 0;
  size_t pages = 0;
  bool exact = false;  // In exact mode, activations and the KV cache stay in FP32.
  KvType keys = KvType::kF16;
  KvType values = KvType::kF16;
  size_t snapshots = 0;  // Extra slots, numbered after the others, that hold cached prefixes and never run.
  // Whether there is one more recurrent state, the last, which backs up a sequence's state while draft tokens are
  // verified.
  bool has_rollback_slot = false;

  // The most tokens in a step that verifies a draft. The logits of all of them must be available at once.
  size_t max_verify_tokens() const { return std::min(kMaxLogitsRows, max_batch_tokens); }
  // These two give the size of one KV head in one page: its keys alone, and its keys and values.
  size_t key_bytes(const AttentionConfig& shape) const { return kPageTokens * kv_row_bytes(keys, shape.head_dim); }
  size_t head_bytes(const AttentionConfig& shape) const {
    return key_bytes(shape) + kPageTokens * kv_row_bytes(values, shape.head_dim);
  }
};

struct MemoryUse {
  size_t weights = 0;
  size_t kv = 0;
  size_t state = 0;
  size_t scratch = 0;

  size_t total() const { return weights + kv + state + scratch; }
};

// DeltaNet keeps one recurrent state per slot. Attention keeps its KV cache in fixed-size pages. A cache entry is one
// such state or page, in one sublayer.
//
// For each KV head, a page holds the keys of all its positions and then their values, one row per position. Unquantized
// keys are instead laid out as [head_dim / run][position][run], where run is Backend::key_run().
size_t cache_entry_bytes(const Config& config, SublayerKind kind, const CacheConfig& cache_config);
size_t cache_entry_count(SublayerKind kind, const CacheConfig& cache_config);
// The memory for the KV cache and recurrent states of these sublayers, which is the same on every backend.
MemoryUse cache_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config);

// The number of activations per token that these sublayers need, not counting the logits.
struct ActivationWidths {
  size_t projected = 0;  // The widest output of a sublayer's input matmuls.
  size_t mixed = 0;      // The widest input of a sublayer's output matmul.
};
ActivationWidths activation_widths(const Model& model, std::span<const size_t> sublayers);

// The device that computes a row of logits also summarizes each run of this many. Finding the top tokens then needs to
// read only a few runs.
constexpr size_t kLogitRun = 256;
struct RunSummary {
  float top = 0;
  float total = 0;  // The sum of exp(logit - top). If a logit is NaN or plus infinity, `top` or `total` is not finite.
};
struct Logits {
  std::span<const float> values;
  std::span<const RunSummary> runs;
};

struct Candidate {
  Token token = 0;
  float logit = 0;
};

// The best tokens of a row, which a GPU returns so that the whole row need not be transferred to the host.
struct TopK {
  std::span<const Candidate> candidates;  // Every token whose logit is at least `floor`, in no particular order.
  float floor = 0;
  RunSummary row;
};

// The total time, by the device's clock, of all calls of one kernel for one purpose.
struct KernelTime {
  std::string name;
  std::string variant;
  size_t calls = 0;
  double seconds = 0;
  size_t bytes = 0;       // The bytes of weights, recurrent state and KV cache that were accessed.
  size_t operations = 0;  // Two per weight and token.
};

struct Profile {
  std::vector<KernelTime> kernels;
  size_t runs = 0;     // Each run needs one host-device transfer in each direction.
  double seconds = 0;  // The total time of those runs, by the host's clock.
};

// After this error, nothing more can run on the device in this process.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

// Called after each sublayer, when the host's copy of the residual stream is up to date.
using SublayerTap = std::function<void(size_t sublayer)>;

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // Runs consecutive sublayers on `residual`, which is [batch.num_tokens][hidden_size]. If the range ends with the LM
  // head, the result is in logits(), and `residual` need not be updated unless there is a tap. A tap does not change
  // which kernels run.
  virtual void run(const Batch& batch, SublayerRange range, std::span<float> residual, const SublayerTap& tap) = 0;
  // `logits_row` is an index into batch.logits_indices.
  virtual Logits logits(size_t logits_row) const = 0;
  // If a backend provides this, it is cheaper than logits().
  virtual std::optional<TopK> top_k(size_t /*logits_row*/) const { return {}; }

  virtual void read_cache_entry(size_t sublayer, size_t entry, std::span<uint8_t> into) = 0;
  virtual void write_cache_entry(size_t sublayer, size_t entry, Bytes from) = 0;
  // Copies an entry in each of this backend's sublayers of the given kind.
  virtual void copy_cache_entry(SublayerKind kind, size_t from, size_t to) = 0;
  // How many consecutive elements of an unquantized key are stored together; see cache_entry_bytes().
  virtual size_t key_run() const = 0;
  // Does a little of the warm-up work, such as building pipelines, that would otherwise delay the first batch of some
  // size. Returns false when none is left.
  virtual bool prepare_more() { return false; }
  // The number of kernels launched on a GPU so far.
  virtual size_t dispatch_count() const { return 0; }
  // Times each GPU kernel while `work` runs. The timing slows them down a little.
  virtual Profile profile(const std::function<void()>& /*work*/) { return {}; }
};

}  // namespace shohin
