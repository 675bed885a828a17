#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/kv_format.h"
#include "model/model.h"

// What the runtime asks of a device.
namespace shohin {

constexpr size_t kPageTokens = 64;
// The head gives at most this many rows of logits in one run, which bounds their buffer.
constexpr size_t kMaxLogitsRows = 16;

// Consecutive tokens of one sequence. A segment at position 0 starts from zero state, whatever its slot holds.
struct Segment {
  size_t slot = 0;
  size_t first_row = 0;
  size_t num_tokens = 0;
  size_t first_position = 0;
  std::span<const uint32_t> pages;  // The sequence's KV pages, this batch's included.
};

struct Batch {
  size_t num_tokens = 0;
  std::vector<Segment> segments;
  std::vector<float> rope;               // For each row, what RopeConfig::fill gives.
  std::vector<uint32_t> logits_indices;  // The rows whose logits are wanted.
};

struct SublayerRange {
  size_t first = 0;
  size_t end = 0;
};

struct CacheConfig {
  size_t max_batch_tokens = 0;
  size_t slots = 0;
  size_t pages = 0;
  bool exact = false;  // Activations and KV stay in f32.
  KvType keys = KvType::kF16;
  KvType values = KvType::kF16;
  size_t snapshots = 0;            // Slots after the others, which hold a sequence and never run it.
  bool has_rollback_slot = false;  // One more recurrent state, the last, keeps a sequence's while guessed tokens run.

  // Of a step with guesses, whose logits must all be there at once.
  size_t max_verify_tokens() const { return std::min(kMaxLogitsRows, max_batch_tokens); }
  // Of one KV head in one page.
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

// A mixer remembers in equal cells: DeltaNet in one for each slot, attention in one for each KV page.
// A page holds, for each KV head, a row of keys for each position and then a row of values for each. Keys that are not
// quantized lie as [dimension / run][position][run] instead.
size_t cache_entry_bytes(const Config& config, SublayerKind kind, const CacheConfig& cache_config);
size_t cache_entry_count(SublayerKind kind, const CacheConfig& cache_config);
// The KV and state of these blocks, which are the same on every backend.
MemoryUse cache_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config);

// The sizes of the activations that these blocks need for one token. The head's logits are not among them.
struct ActivationWidths {
  size_t projected = 0;  // The widest result of a block's inputs.
  size_t mixed = 0;      // The widest input of a block's output.
};
ActivationWidths activation_widths(const Model& model, std::span<const size_t> sublayers);

// The device that makes a row of logits also sums up each run of them, so that choosing from it reads only a few runs.
constexpr size_t kLogitRun = 256;
struct RunSummary {
  float top = 0;
  float total = 0;  // Of exp(logit - top). One of the two is not finite if a logit is NaN or plus infinity.
};
struct Logits {
  std::span<const float> values;
  std::span<const RunSummary> runs;
};

struct Candidate {
  Token token = 0;
  float logit = 0;
};

// What a device with memory of its own hands over in place of a row of logits.
struct TopK {
  std::span<const Candidate> candidates;  // Every token whose logit reaches the floor, in no order.
  float floor = 0;
  RunSummary row;
};

// The device's own clock on all the calls of one kernel in one role.
struct KernelTime {
  std::string name;
  std::string variant;
  size_t calls = 0;
  double seconds = 0;
  size_t bytes = 0;       // Of weights, state and KV.
  size_t operations = 0;  // Two for each weight and token.
};

struct Profile {
  std::vector<KernelTime> kernels;
  size_t runs = 0;     // Each is a crossing to the device and one back.
  double seconds = 0;  // In those runs, by the host's clock.
};

// Nothing more can run on the device in this process.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

// Called after each block, when the residual stream on the host is up to date.
using SublayerTap = std::function<void(size_t sublayer)>;

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // Runs consecutive blocks over `residual`, [batch.rows][embedding]. A range that ends with the head leaves its result
  // in logits(), and need not update `residual` unless there is a tap. A tap does not change which kernels run.
  virtual void run(const Batch& batch, SublayerRange range, std::span<float> residual, const SublayerTap& tap) = 0;
  // Of an entry of batch.logits_indices.
  virtual Logits logits(size_t logits_row) const = 0;
  // If there is one, it costs less than logits().
  virtual std::optional<TopK> top_k(size_t /*logits_row*/) const { return {}; }

  virtual void read_cache_entry(size_t sublayer, size_t entry, std::span<uint8_t> into) = 0;
  virtual void write_cache_entry(size_t sublayer, size_t entry, Bytes from) = 0;
  // In each of this backend's blocks of that kind.
  virtual void copy_cache_entry(SublayerKind kind, size_t from, size_t to) = 0;
  virtual size_t key_run() const = 0;
  // Does a part of the work that would hold up the first batch of some size. False if none is left.
  virtual bool prepare_more() { return false; }
  // Kernels that it has launched on a device of its own.
  virtual size_t dispatch_count() const { return 0; }
  // Times each of those kernels while `work` runs, which slows them a little.
  virtual Profile profile(const std::function<void()>& /*work*/) { return {}; }
};

}  // namespace shohin
