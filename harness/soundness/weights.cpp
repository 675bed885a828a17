#include "harness/soundness/weights.h"

#include <algorithm>

namespace shohin::soundness {
namespace {

using gguf::Type;

// Disks and downloads lose data in pages of at least this size, wherever the rows of a tensor begin.
constexpr size_t kDiskPageBytes = 4096;
// Training and pruning can leave a few rows at zero.
constexpr size_t kFewRows = 16;
constexpr size_t kMaxDeadRowsPercent = 5;
constexpr size_t kChunkBytes = size_t{4} << 20;
constexpr size_t kSamplesPerTensor = 8;
constexpr size_t kSampleBytes = 512;

// Where a block of a type keeps floating-point numbers. Its other bytes are integers, which are always finite.
struct FloatFields {
  size_t offset = 0;  // Of the two bytes that hold the first exponent.
  size_t count = 1;
  uint16_t exponent_mask = 0x7c00;  // FP16's. A number with all of these bits set is infinite or NaN.
};

FloatFields float_fields(Type type) {
  switch (type) {
    case Type::kF32:
      return {2, 1, 0x7f80};
    case Type::kBF16:
      return {0, 1, 0x7f80};
    case Type::kQ4_1:
    case Type::kQ5_1:
    case Type::kQ4_K:
    case Type::kQ5_K:
      return {0, 2};
    case Type::kQ2_K:
      return {gguf::info(type).block_bytes - 4, 2};
    case Type::kQ3_K:
    case Type::kQ6_K:
    case Type::kPTQ1_0:
    case Type::kTQ1_0:
    case Type::kTQ2_0:
      return {gguf::info(type).block_bytes - 2};
    case Type::kF16:
    case Type::kQ8_0:
    case Type::kQ4_0:
    case Type::kQ5_0:
    case Type::kQ1_0:
    case Type::kQ2_0:
    case Type::kQ2_0_G128:
    case Type::kPQ2_0:
    case Type::kIQ4_NL:
    case Type::kIQ4_XS:
      break;
  }
  return {};
}

// The offset of the first block that holds a number which is not finite.
std::optional<size_t> find_non_finite(Type type, Bytes blocks) {
  const FloatFields fields = float_fields(type);
  const size_t block_bytes = gguf::info(type).block_bytes;
  for (size_t at = 0; at < blocks.size(); at += block_bytes) {
    for (size_t i = 0; i < fields.count; ++i) {
      const auto bits = load_unaligned<uint16_t>(&blocks[at + fields.offset + 2 * i]);
      if ((bits & fields.exponent_mask) == fields.exponent_mask) return at;
    }
  }
  return std::nullopt;
}

// Follows the runs of zero bytes through one tensor.
class ZeroRuns {
 public:
  // `token_types` is the vocabulary's if the tensor has a row for each token.
  ZeroRuns(const gguf::Tensor& tensor, const std::vector<int64_t>* token_types)
      : tensor_(tensor), row_bytes_(tensor.row_bytes()), token_types_(token_types) {}

  // Any run that matters covers a whole probe, so only the probes are read until one is zero.
  void read(Bytes chunk) {
    const size_t probe_step = std::clamp<size_t>(row_bytes_ / 2, 1, kDiskPageBytes / 2);
    size_t at = 0;
    while (at < chunk.size()) {
      size_t first = at;
      size_t end = at;
      while (first > 0 && chunk[at] == 0 && chunk[first - 1] == 0) --first;
      while (end < chunk.size() && chunk[end] == 0) ++end;
      if (end > first) add_zeros(offset_ + first, offset_ + end);
      // The last byte is always probed, so that a run is followed into the next chunk.
      at = end + 1 >= chunk.size() ? chunk.size() : std::min(end + probe_step, chunk.size() - 1);
    }
    offset_ += chunk.size();
  }

  // Empty if the zeros are of a kind that a sound model may have.
  std::string finish() {
    end_run();
    const size_t rows = tensor_.rows();
    const bool may_be_zero = rows == 1 && tensor_.name.find("norm") == std::string_view::npos;
    if (zero_rows_ == rows && !may_be_zero) return "all of its bytes are zero";
    if (damage_.empty() && dead_rows_ > std::max(kFewRows, rows * kMaxDeadRowsPercent / 100))
      return fmt::format("{} of its {} rows are zero", dead_rows_, rows);
    return damage_;
  }

  size_t dead_rows() const { return tensor_.rows() > 1 ? dead_rows_ : 0; }

 private:
  void add_zeros(size_t first, size_t end) {
    if (first != run_end_) {
      end_run();
      run_first_ = first;
    }
    run_end_ = end;
  }

  // Control tokens and the padding of a vocabulary may never have been trained.
  bool is_used(size_t row) const {
    constexpr int64_t kNormalToken = 1;
    return token_types_ == nullptr || token_types_->empty() ||
           (row < token_types_->size() && (*token_types_)[row] == kNormalToken);
  }

  void end_run() {
    const size_t first_row = ceil_div(run_first_, row_bytes_);
    const size_t end_row = std::max(first_row, run_end_ / row_bytes_);
    size_t used_rows = 0;
    for (size_t row = first_row; row < end_row; ++row) used_rows += is_used(row) ? 1U : 0U;
    zero_rows_ += end_row - first_row;
    dead_rows_ += used_rows;
    // The rows around a dead one may happen to end or start with a few zero bytes.
    constexpr size_t kChanceZeros = 16;
    const size_t bytes = run_end_ - run_first_;
    const bool cuts_rows = bytes - (end_row - first_row) * row_bytes_ > kChanceZeros;
    const bool is_damage = (bytes >= kDiskPageBytes && cuts_rows) || (token_types_ == nullptr && used_rows > kFewRows);
    if (is_damage && damage_.empty())
      damage_ = fmt::format("{} bytes in a row are zero, from row {} on", bytes, run_first_ / row_bytes_);
    run_first_ = run_end_;
  }

  const gguf::Tensor& tensor_;
  size_t row_bytes_;
  const std::vector<int64_t>* token_types_;
  size_t offset_ = 0;
  size_t run_first_ = 0;
  size_t run_end_ = 0;
  size_t zero_rows_ = 0;
  size_t dead_rows_ = 0;  // Those of the zero rows that the model uses.
  std::string damage_;
};

class WeightScan {
 public:
  explicit WeightScan(const gguf::File& file) : file_(file) {
    if (const gguf::Value* types = file.find("tokenizer.ggml.token_type")) token_types_ = types->integers();
  }

  void scan(const gguf::Tensor& tensor) {
    const bool has_token_rows = tensor.name == "token_embd.weight" || tensor.name == "output.weight";
    ZeroRuns zeros(tensor, has_token_rows ? &token_types_ : nullptr);
    const size_t block_bytes = gguf::info(tensor.type).block_bytes;
    const size_t chunk_bytes = kChunkBytes / block_bytes * block_bytes;
    for (size_t done = 0; done < tensor.data.size(); done += chunk_bytes) {
      const auto chunk = file_.copy(tensor.data.subspan(done, std::min(chunk_bytes, tensor.data.size() - done)));
      if (const auto at = find_non_finite(tensor.type, chunk)) {
        return add_fault(tensor,
                         fmt::format("row {} holds a value that is not finite", (done + *at) / tensor.row_bytes()));
      }
      zeros.read(chunk);
    }
    if (const std::string damage = zeros.finish(); !damage.empty()) add_fault(tensor, damage);
    dead_rows_ += zeros.dead_rows();
  }

  bool sample_looks_damaged(const gguf::Tensor& tensor) const {
    const size_t block_bytes = gguf::info(tensor.type).block_bytes;
    const size_t blocks = tensor.data.size() / block_bytes;
    const size_t sampled = std::min(blocks, kSampleBytes / block_bytes);
    for (size_t i = 0; i < kSamplesPerTensor; ++i) {
      const size_t first = (blocks - sampled) * (2 * i + 1) / (2 * kSamplesPerTensor);
      const auto sample = file_.copy(tensor.data.subspan(first * block_bytes, sampled * block_bytes));
      if (find_non_finite(tensor.type, sample) || std::ranges::max(sample) == 0) return true;
    }
    return false;
  }

  results::Check finish() && {
    const size_t damaged = check_.samples.size();
    check_.verdict = damaged == 0 ? results::Verdict::kPass : results::Verdict::kFail;
    if (damaged == 0) {
      check_.reason = fmt::format("no non-finite value or long run of zeros in {} tensors", file_.tensors().size());
      if (dead_rows_ > 0)
        check_.coverage = fmt::format("{} rows are zero, which is few enough to be sound", dead_rows_);
    } else {
      check_.coverage = fmt::format("{} of {} tensors are damaged; download or convert the file again", damaged,
                                    file_.tensors().size());
    }
    return std::move(check_);
  }

 private:
  void add_fault(const gguf::Tensor& tensor, std::string_view fault) {
    if (check_.samples.empty()) check_.reason = fmt::format("{}: {}", tensor.name, fault);
    check_.samples.push_back({"damaged", std::string(tensor.name), 1, "tensors", 0});
  }

  const gguf::File& file_;
  std::vector<int64_t> token_types_;
  results::Check check_{"model.weights"};
  size_t dead_rows_ = 0;
};

}  // namespace

results::Check check_weights(const gguf::File& file, Progress& progress) {
  WeightScan scan(file);
  for (const gguf::Tensor& tensor : file.tensors()) {
    progress.tick(fmt::format("model.weights: at {}", tensor.name));
    scan.scan(tensor);
  }
  return std::move(scan).finish();
}

results::Check check_weights_briefly(const gguf::File& file) {
  WeightScan scan(file);
  for (const gguf::Tensor& tensor : file.tensors()) {
    if (!tensor.data.empty() && scan.sample_looks_damaged(tensor)) scan.scan(tensor);
  }
  return std::move(scan).finish();
}

}  // namespace shohin::soundness
