// The attention shaders against loops in double precision. Each is checked on the input that it really got, which is
// the output of the one before it, so a failure names the shader at fault.
#include <gtest/gtest.h>

#include "platform/fp16.h"
#include "suites/shaders/cases.h"
#include "suites/shaders/operand.h"
#include "suites/shaders/test_batch.h"
#include "vulkan/mixer_dispatches.h"

namespace shohin::shader_test {
namespace {

struct AttentionCase {
  std::string name;
  AttentionConfig shape;
  KvType keys;
  KvType values;
  size_t forms;
  std::vector<TestSequence> sequences;
  size_t slices = 1;
};

// One key or value in the KV cache.
struct KvRow {
  const Segment& segment;
  size_t position;
  size_t head;
  bool is_key;
};

// The host's copy of the KV cache. Each page has a margin on both sides, where other layers would be.
class HostKvCache {
 public:
  static constexpr size_t kMargin = 256;

  HostKvCache(const AttentionConfig& shape, const CacheConfig& config)
      : shape_(shape), config_(config), page_bytes_(shape.num_kv_heads * config.head_bytes(shape) + 2 * kMargin) {}

  size_t page_bytes() const { return page_bytes_; }
  std::span<uint8_t> page(size_t index) { return std::span(bytes_).subspan(index * page_bytes_, page_bytes_); }
  KvType type_of(const KvRow& row) const { return row.is_key ? config_.keys : config_.values; }
  void fill_with_nan() { bytes_.assign(config_.pages * page_bytes_, 0xff); }
  bool operator==(const HostKvCache& other) const { return bytes_ == other.bytes_; }

  void write(const KvRow& row, const std::vector<float>& values) {
    const KvType type = type_of(row);
    if (is_quantized(type)) return quantize_kv_row(type, values, &bytes_[offset(row, 0)]);
    for (size_t i = 0; i < values.size(); ++i) {
      if (type == KvType::kF32) store_unaligned(&bytes_[offset(row, 4 * i)], values[i]);
      if (type == KvType::kF16) store_unaligned(&bytes_[offset(row, 2 * i)], float_to_fp16(values[i]));
    }
  }

  std::vector<float> read(const KvRow& row) const {
    const KvType type = type_of(row);
    const auto fp16_at = [&](size_t byte) {
      return fp16_to_float(load_unaligned<uint16_t>(&bytes_[offset(row, byte)]));
    };
    std::vector<float> values(shape_.head_dim);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!is_quantized(type)) {
        values[i] = type == KvType::kF16 ? fp16_at(2 * i) : load_unaligned<float>(&bytes_[offset(row, 4 * i)]);
        continue;
      }
      const uint8_t byte = bytes_[offset(row, type == KvType::kQ8 ? i : i / kKvGroup * 16 + i % 16)];
      const int code =
          type == KvType::kQ8 ? byte - (byte < 128 ? 0 : 256) : (i % kKvGroup < 16 ? byte % 16 : byte / 16) - 8;
      values[i] = fp16_at(values.size() * bits_of(type) / 8 + 2 * (i / kKvGroup)) * static_cast<float>(code);
    }
    return values;
  }

  void copy_row(const KvRow& row, const HostKvCache& from) {
    for (size_t i = 0; i < kv_row_bytes(type_of(row), shape_.head_dim); ++i)
      bytes_[offset(row, i)] = from.bytes_[offset(row, i)];
  }

 private:
  // Keys that are not quantized lie as [dimension / 16][position][16], and everything else as [position][dimension].
  size_t offset(const KvRow& row, size_t byte) const {
    const KvType type = type_of(row);
    const size_t run = kv_row_bytes(type, row.is_key && !is_quantized(type) ? 16 : shape_.head_dim);
    return row.segment.pages[row.position / kPageTokens] * page_bytes_ + kMargin +
           row.head * config_.head_bytes(shape_) + (row.is_key ? 0 : config_.key_bytes(shape_)) +
           (byte / run * kPageTokens + row.position % kPageTokens) * run + byte % run;
  }

  const AttentionConfig& shape_;
  const CacheConfig& config_;
  size_t page_bytes_;
  std::vector<uint8_t> bytes_;
};

// Widens the bounds by what storing the values in this type may lose.
std::vector<Expected> as_stored(const std::vector<Expected>& row, KvType type) {
  std::vector<Expected> stored = row;
  for (size_t i = 0; i < row.size(); ++i) {
    const double size = std::abs(row[i].value) + row[i].bound;
    if (type == KvType::kF16) stored[i].bound += std::max(kFp16Error * size, kSmallestFp16);
    if (!is_quantized(type)) continue;
    double top = 0;
    for (const Expected& other : std::span(row).subspan(i / kKvGroup * kKvGroup, kKvGroup))
      top = std::max(top, std::abs(other.value) + other.bound);
    // The step is itself an FP16. Q4's codes run from -8 to 7, so a value beyond 7 steps may be clamped.
    const double step = top / (type == KvType::kQ8 ? 127 : 8);
    const double clamped = type == KvType::kQ4 ? size - 7 * step * (1 - 2 * kFp16Error) : 0;
    stored[i].bound += std::max(step * (1 + 2 * kFp16Error) / 2, clamped);
  }
  return stored;
}

class AttentionRun {
 public:
  AttentionRun(Rig& rig, const AttentionCase& c)
      : rig_(rig),
        case_(c),
        shape_(c.shape),
        dim_(shape_.head_dim),
        width_(shape_.query_rows() + 2 * shape_.kv_width()),
        batch_(c.sequences) {
    batch_.cache_config.keys = c.keys;
    batch_.cache_config.values = c.values;
    // Any angles will do, and random ones make every pair turn visibly.
    for (size_t i = 0; i < batch_.batch.num_tokens * shape_.rope.dimensions / 2; ++i) {
      const float angle = rig.random().between(-3, 3);
      batch_.batch.rope.insert(batch_.batch.rope.end(), {std::cos(angle), std::sin(angle)});
    }
  }

  void run() {
    const Config config{.rms_norm_eps = kEpsilon, .attention = shape_};
    HostKvCache cache(shape_, batch_.cache_config);
    const bool lists = rig_.mode() == Rig::Mode::kList;
    vulkan::KvPages pages(rig_.device(), lists ? 0 : cache.page_bytes(), batch_.cache_config.pages);
    if (!lists) upload_past(cache, pages);
    const size_t tokens = batch_.batch.num_tokens;
    projected_ = rig_.random_floats(batch_.bucket() * width_);
    query_norm_ = rig_.random_floats(dim_, 0.2F, 1.5F);
    key_norm_ = rig_.random_floats(dim_, 0.2F, 1);
    vulkan::Workspace workspace{.projected = rig_.input(projected_)};
    const vulkan::MixerContext context{config, batch_.cache_config, rig_.features(), workspace};
    workspace.batch = batch_.upload(rig_, config, query_tile(context, batch_.bucket()), pages);
    workspace.mixer_scratch =
        rig_.output(tokens * batch_.attention_splits * shape_.num_heads * (dim_ + 4) * sizeof(float));
    const vulkan::DeviceSublayer sublayer{
        .query_norm = rig_.input(query_norm_), .key_norm = rig_.input(key_norm_), .page_offset = HostKvCache::kMargin};
    const vulkan::OperandBuffers operand = output_operand(rig_, batch_.bucket(), shape_.width());
    const Call steps = attention_dispatches(context, sublayer, batch_.bucket(), {operand, case_.forms}, case_.slices);

    if (rig_.run({steps.at(0)}, tokens * width_ * sizeof(float)))
      check_store(rig_.read(workspace.projected), cache, pages);
    size_t positions = 0;
    for (const Segment& segment : batch_.batch.segments) positions += segment.first_position + segment.num_tokens;
    if (rig_.run({steps.begin() + 1, steps.end() - 1}, positions * steps[1].work.bytes_per_position))
      check_scores(steps[1].kernel.shader, rig_.read(workspace.mixer_scratch), cache);
    if (rig_.run({steps.back()}, workspace.mixer_scratch.size))
      check_merge(rig_.read(workspace.mixer_scratch), operand);
  }

 private:
  void upload_past(HostKvCache& cache, vulkan::KvPages& pages) {
    cache.fill_with_nan();
    for (const Segment& segment : batch_.batch.segments) {
      // A timing needs no more than one page of distinct rows.
      const size_t distinct = rig_.mode() == Rig::Mode::kTime ? kPageTokens : SIZE_MAX;
      for (size_t position = 0; position < std::min(segment.first_position, distinct); ++position) {
        for (size_t i = 0; i < 2 * shape_.num_kv_heads; ++i)
          cache.write({segment, position, i / 2, i % 2 == 0}, rig_.random_floats(dim_));
      }
      for (size_t i = 1; rig_.mode() == Rig::Mode::kTime && i < segment.pages.size(); ++i)
        std::ranges::copy(cache.page(segment.pages[0]), cache.page(segment.pages[i]).begin());
    }
    for (size_t i = 0; i < batch_.cache_config.pages; ++i) rig_.transfer().upload(cache.page(i), pages.page(i));
  }

  std::vector<Expected> head_at(size_t row, size_t column) const {
    return exactly(std::span(projected_).subspan(row * width_ + column, dim_));
  }

  std::vector<Expected> normed_and_rotated(size_t row, size_t column, const std::vector<float>& norm) const {
    std::vector<Expected> x = head_at(row, column);
    const Expected factor = norm_factor(x, dim_, kEpsilon);
    for (size_t i = 0; shape_.normalizes_heads && i < dim_; ++i) x[i] = x[i] * Expected{norm[i]} * factor;
    const size_t pairs = shape_.rope.dimensions / 2;
    for (size_t i = 0; i < pairs; ++i) {
      Expected& first = x[shape_.rope.adjacent_pairs ? 2 * i : i];
      Expected& second = x[shape_.rope.adjacent_pairs ? 2 * i + 1 : i + pairs];
      const Expected cosine{batch_.batch.rope[2 * (row * pairs + i)]};
      const double sine = batch_.batch.rope[2 * (row * pairs + i) + 1];
      const Expected turned = first * cosine + second * Expected{-sine};
      second = first * Expected{sine} + second * cosine;
      first = turned;
    }
    return x;
  }

  // Afterwards `cache` and projected_ hold what the device holds.
  void check_store(std::vector<float> projected, HostKvCache& cache, vulkan::KvPages& pages) {
    HostKvCache after = cache;
    for (size_t i = 0; i < batch_.cache_config.pages; ++i) rig_.transfer().download(pages.page(i), after.page(i));
    std::vector<Expected> expected = exactly(projected_);
    std::vector<float> stored;
    std::vector<Expected> expected_stored;
    const Expected scale{1 / std::sqrt(dim_), 2 * kFp32Error / std::sqrt(dim_)};
    for (const Segment& segment : batch_.batch.segments) {
      for (size_t t = 0; t < segment.num_tokens; ++t) {
        const size_t row = segment.first_row + t;
        for (size_t column = 0; column < shape_.query_rows(); column += shape_.query_stride()) {
          const std::vector<Expected> query = normed_and_rotated(row, column, query_norm_);
          for (size_t i = 0; i < dim_; ++i) expected[row * width_ + column + i] = query[i] * scale;
        }
        for (size_t i = 0; i < 2 * shape_.num_kv_heads; ++i) {
          const KvRow kv{segment, segment.first_position + t, i % shape_.num_kv_heads, i < shape_.num_kv_heads};
          const size_t column = shape_.query_rows() + i * dim_;
          const std::vector<Expected> exact =
              kv.is_key ? normed_and_rotated(row, column, key_norm_) : head_at(row, column);
          std::ranges::copy(as_stored(exact, cache.type_of(kv)), std::back_inserter(expected_stored));
          std::ranges::copy(after.read(kv), std::back_inserter(stored));
          cache.copy_row(kv, after);
        }
      }
    }
    expect_within("rope_kv_store, queries", projected, expected, width_);
    expect_within("rope_kv_store, keys and values", stored, expected_stored, 2 * shape_.kv_width());
    EXPECT_TRUE(cache == after) << "rope_kv_store left the wrong bytes in the KV cache outside the batch's positions";
    projected_ = std::move(projected);
  }

  // softmax(q . k) applied to v. An error of e in each score changes each weight by a factor of at most exp(2e). In
  // FP16, the query's roundings are independent, and grow as sum_error() describes.
  std::vector<Expected> attend(const float* query, std::span<const std::vector<float>> keys,
                               std::span<const std::vector<float>> values, bool fp16) const {
    std::vector<double> scores(keys.size());
    double score_error = 0;
    for (size_t p = 0; p < keys.size(); ++p) {
      double sizes = 0;
      double squares = 0;
      for (size_t i = 0; i < dim_; ++i) {
        const double term = double{query[i]} * keys[p][i];
        scores[p] += term;
        sizes += std::abs(term);
        squares += term * term;
      }
      score_error = std::max(score_error, sum_error(dim_) * sizes + (fp16 ? 2 * kFp16Error * std::sqrt(squares) : 0));
    }
    const auto [lowest, top] = std::ranges::minmax(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - top);
    // A weight is made by one exp(), and rescaled by another for each later page.
    const double exp_errors =
        exp_error(top - lowest) + 4 * kFp32Error * static_cast<double>(ceil_div(keys.size(), kPageTokens));
    const double error = 2 * (score_error + exp_errors + sum_error(keys.size())) + (fp16 ? kFp16Error : 0);
    std::vector<Expected> result(dim_);
    for (size_t p = 0; p < keys.size(); ++p) {
      // A weight this small may be flushed to zero.
      const double lost = fp16 && scores[p] < 2 * kSmallestFp16 ? 1 : 0;
      for (size_t i = 0; i < dim_; ++i) {
        const double term = scores[p] / total * values[p][i];
        result[i].value += term;
        result[i].bound += (error + lost) * std::abs(term);
      }
    }
    return result;
  }

  // Joins the splits of one head. Each has its weighted values, then its top score and the sum of its weights.
  std::vector<Expected> merged(const std::vector<float>& partials, size_t row, size_t head) const {
    const size_t splits = batch_.attention_splits;
    const auto part = [&](size_t split) {
      return &partials[((row * splits + split) * shape_.num_heads + head) * (dim_ + 4)];
    };
    double top = part(0)[dim_];
    for (size_t split = 0; split < splits; ++split) top = std::max<double>(top, part(split)[dim_]);
    double total = 0;
    double error = 0;
    for (size_t split = 0; split < splits; ++split) {
      total += std::exp(part(split)[dim_] - top) * part(split)[dim_ + 1];
      if (part(split)[dim_ + 1] > 0)
        error = std::max(error, 4 * exp_error(part(split)[dim_] - top) + 2 * sum_error(splits + 8));
    }
    std::vector<Expected> result(dim_);
    for (size_t split = 0; split < splits; ++split) {
      const double share = std::exp(part(split)[dim_] - top) / total;
      for (size_t i = 0; i < dim_; ++i) {
        result[i].value += share * part(split)[i];
        result[i].bound += error * std::abs(share * part(split)[i]);
      }
    }
    return result;
  }

  void check_scores(std::string_view shader, const std::vector<float>& partials, const HostKvCache& cache) const {
    std::vector<float> actual(batch_.batch.num_tokens * shape_.width());
    std::vector<Expected> expected(actual.size());
    for (const Segment& segment : batch_.batch.segments) {
      for (size_t head = 0; head < shape_.num_heads; ++head) {
        const size_t kv_head = head / (shape_.num_heads / shape_.num_kv_heads);
        std::vector<std::vector<float>> keys;
        std::vector<std::vector<float>> values;
        for (size_t position = 0; position < segment.first_position + segment.num_tokens; ++position) {
          keys.push_back(cache.read({segment, position, kv_head, true}));
          values.push_back(cache.read({segment, position, kv_head, false}));
          if (position < segment.first_position) continue;
          const size_t row = segment.first_row + position - segment.first_position;
          const size_t at = row * shape_.width() + head * dim_;
          const float* query = &projected_[row * width_ + head * shape_.query_stride()];
          std::ranges::copy(attend(query, keys, values, shader == "flash_attention_coopmat"), &expected[at]);
          std::ranges::transform(merged(partials, row, head), &actual[at],
                                 [](const Expected& x) { return static_cast<float>(x.value); });
        }
      }
    }
    expect_within(shader, actual, expected, shape_.width());
  }

  void check_merge(const std::vector<float>& partials, const vulkan::OperandBuffers& operand) const {
    std::vector<Expected> expected;
    for (size_t row = 0; row < batch_.batch.num_tokens; ++row) {
      for (size_t head = 0; head < shape_.num_heads; ++head) {
        const std::vector<Expected> result = merged(partials, row, head);
        const float* gate = &projected_[row * width_ + head * shape_.query_stride() + dim_];
        for (size_t i = 0; i < dim_; ++i)
          expected.push_back(shape_.gated ? result[i] * sigmoid(Expected{gate[i]}) : result[i]);
      }
    }
    expected.resize(batch_.bucket() * shape_.width(), kUntouched);
    expect_operand(rig_, "attention_merge", operand, case_.forms, expected, shape_.width());
  }

  Rig& rig_;
  const AttentionCase& case_;
  const AttentionConfig& shape_;
  size_t dim_;
  size_t width_;  // Of a row of projected_: the queries with their gates, the keys and the values.
  TestBatch batch_;
  std::vector<float> projected_;
  std::vector<float> query_norm_;
  std::vector<float> key_norm_;
};

std::vector<AttentionCase> attention_shapes(Selection selection) {
  using enum KvType;
  using vulkan::kCodesForm, vulkan::kFp16Form, vulkan::kValuesForm;
  std::vector<AttentionCase> shapes;
  if (selection == Selection::kTiming) {
    for (const KvType type : {kF16, kQ8, kQ4}) {
      for (const size_t depth : {1024U, 32768U}) {
        for (const size_t tokens : {1U, 8U, 512U}) {
          shapes.push_back({fmt::format("27b_{}_depth_{}_{}_tokens", name_of(type), depth, tokens),
                            {256, 24, 4, true, true, {64}},
                            type,
                            type,
                            kFp16Form,
                            {{depth, tokens}}});
        }
      }
    }
    return shapes;
  }
  const AttentionConfig qwen35{256, 6, 1, true, true, {64}};
  const AttentionConfig qwen3{128, 4, 2, false, true, {128}};
  const AttentionConfig llama{64, 9, 3, false, false, {64, true}};
  const AttentionConfig narrow{32, 2, 2, true, true, {8}};
  // The first position of all, the two sides of a page's end, and a sequence with more splits than the merge has lanes.
  const std::vector<TestSequence> decode = {{0, 1}, {63, 1}, {64, 1}};
  const std::vector<TestSequence> deep = {{2500, 1}};
  const std::vector<TestSequence> verify = {{126, 5}, {15, 2}, {300, 4}};
  const std::vector<TestSequence> prefill = {{0, 70}, {185, 21}, {7, 1}};
  // Some slices have several pages, and some have none.
  const std::vector<TestSequence> sliced = {{900, 9}, {0, 130}};
  shapes = {{"decode", qwen3, kF16, kF16, kCodesForm, decode},
            {"deep", narrow, kF16, kF16, kValuesForm, deep},
            {"prefill", llama, kF16, kF16, kFp16Form, prefill},
            {"verify_q8_q4", llama, kQ8, kQ4, kValuesForm, verify},
            {"verify_q4_f32", narrow, kQ4, kF32, kValuesForm, verify},
            {"prefill_f32_q8", narrow, kF32, kQ8, kValuesForm, prefill},
            {"sliced", narrow, kF16, kF16, kValuesForm, sliced, 4}};
  if (selection == Selection::kSample) return shapes;
  for (const AttentionConfig& shape : {qwen35, qwen3, llama, narrow}) {
    for (const KvType type : {kF32, kF16, kQ8, kQ4}) {
      for (const auto& [name, sequences] :
           {std::pair{"decode", decode}, {"deep", deep}, {"verify", verify}, {"prefill", prefill}})
        shapes.push_back({fmt::format("{}_{}_head_dim_{}", name, name_of(type), shape.head_dim), shape, type, type,
                          kValuesForm, sequences});
      shapes.push_back({fmt::format("sliced_{}_head_dim_{}", name_of(type), shape.head_dim), shape, type, type,
                        kValuesForm, sliced, 4});
    }
  }
  return shapes;
}

}  // namespace

Cases attention_cases(const Rig& rig, Selection selection) {
  Cases cases;
  for (const AttentionCase& c : attention_shapes(selection)) {
    const bool flash = rig.features().matrix_side > 0 && c.keys != KvType::kF32 && c.values != KvType::kF32;
    if (flash || rig.target().tier == Tier::kPortable)
      cases.push_back({"attention_" + c.name, [c](Rig& own) { AttentionRun(own, c).run(); }});
  }
  return cases;
}

}  // namespace shohin::shader_test
