// Causal grouped-query attention over the paged KV cache. For each token and query head it computes
//   out = softmax(q . K^T / sqrt(head_dim)) . V
// where q is [head_dim], and K and V are [positions][head_dim].
//
// It runs as three parallel loops. `store` applies the head norms and RoPE, and writes the new keys and values to the
// cache. `attend` goes through the KV pages with an online softmax, as FlashAttention does, so that only one page's
// scores exist at a time. `merge` combines the partial results of different ranges of pages, as in Flash-Decoding.
#include <algorithm>
#include <array>
#include <limits>

#include "cpu/kv_head.h"
#include "cpu/mixers.h"

namespace shohin::cpu {
namespace {

// A decode step has too few heads to keep all cores busy, so small batches also split each token's KV pages among
// tasks. The number of splits depends only on the batch, which keeps the results independent of the number of threads.
constexpr size_t kMaxSplitRows = 8;
constexpr size_t kMaxSplits = 16;
constexpr size_t kPagesPerSplit = 4;
constexpr size_t kHeadsAtOnce = KvHead::kMaxQueries;
// A partial result holds head_dim weighted values, then the maximum score and the sum of the softmax weights, then
// padding up to a cache line.
constexpr size_t kPartialExtra = 16;

class Attention {
 public:
  Attention(const MixerJob& job, float* partials)
      : job_(job),
        shape_(job.config.attention),
        size_(shape_.head_dim),
        group_(shape_.num_heads / shape_.num_kv_heads),
        head_(job.kernels, shape_, job.cache_config),
        partials_(partials) {
    size_t pages = 0;
    for (const Segment& segment : job.batch.segments) pages = std::max(pages, segment.pages.size());
    if (job.batch.num_tokens <= kMaxSplitRows) splits_ = std::min(kMaxSplits, ceil_div(pages, kPagesPerSplit));
  }

  void run() const {
    const size_t num_kv_heads = shape_.num_kv_heads;
    const size_t pairs = job_.batch.num_tokens * num_kv_heads;
    job_.pool.for_each(pairs,
                       [&](size_t task, size_t) { store(task % job_.batch.num_tokens, task / job_.batch.num_tokens); });
    job_.pool.for_each(pairs * splits_, [&](size_t task, size_t) {
      const size_t pair = task / splits_;
      const size_t first_head = pair / job_.batch.num_tokens * group_;
      for (size_t head = 0; head < group_; head += kHeadsAtOnce) {
        attend(pair % job_.batch.num_tokens, first_head + head, std::min(kHeadsAtOnce, group_ - head), task % splits_);
      }
    });
    job_.pool.for_each(pairs, [&](size_t pair, size_t) {
      for (size_t head = 0; head < group_; ++head) merge(pair / num_kv_heads, pair % num_kv_heads * group_ + head);
    });
  }

 private:
  // Where a token of the batch is: its sequence's page table and its position in that sequence.
  struct Place {
    std::span<const uint32_t> pages;
    size_t position;
  };

  Place place_of(size_t row) const {
    const auto& segments = job_.batch.segments;
    const auto segment = std::find_if(segments.begin(), segments.end(),
                                      [row](const Segment& s) { return row < s.first_row + s.num_tokens; });
    return {segment->pages, segment->first_position + row - segment->first_row};
  }

  float* projected(size_t row) const { return job_.projected + row * job_.sublayer.projected_width(); }
  float* query(size_t row, size_t head) const { return projected(row) + head * shape_.query_stride(); }
  uint8_t* kv_page(size_t page, size_t kv_head) const {
    return job_.cache + (page * shape_.num_kv_heads + kv_head) * job_.cache_config.head_bytes(shape_);
  }
  float* partial(size_t row, size_t split, size_t head) const {
    return partials_ + ((row * splits_ + split) * shape_.num_heads + head) * (size_ + kPartialExtra);
  }

  // Applies the optional RMSNorm and then RoPE to one query or key head, in place.
  void position_head(float* x, std::span<const float> norm, size_t row) const {
    if (!norm.empty()) rms_norm(job_.kernels, x, norm, job_.config.rms_norm_eps, x);
    const size_t pairs = shape_.rope.dimensions / 2;
    const float* angles = &job_.batch.rope[row * shape_.rope.dimensions];
    const size_t step = shape_.rope.adjacent_pairs ? 2 : 1;
    float* partners = x + (shape_.rope.adjacent_pairs ? 1 : pairs);
    for (size_t i = 0; i < pairs; ++i) {
      const float a = x[i * step];
      const float b = partners[i * step];
      x[i * step] = a * angles[2 * i] - b * angles[2 * i + 1];
      partners[i * step] = a * angles[2 * i + 1] + b * angles[2 * i];
    }
  }

  // Prepares the queries that share one KV head, and appends the token's key and value to the cache.
  void store(size_t row, size_t kv_head) const {
    for (size_t head = kv_head * group_; head < (kv_head + 1) * group_; ++head) {
      position_head(query(row, head), job_.sublayer.query_norm, row);
      job_.kernels.scale(query(row, head), 1 / std::sqrt(static_cast<float>(size_)), size_, query(row, head));
    }
    float* key = projected(row) + shape_.query_rows() + kv_head * size_;
    const float* value = key + shape_.kv_width();
    position_head(key, job_.sublayer.key_norm, row);
    const Place place = place_of(row);
    head_.write(kv_page(place.pages[place.position / kPageTokens], kv_head), place.position % kPageTokens, key, value);
  }

  // Attends over one split's pages, for query heads that share a KV head, so that each page is read once for all of
  // them. Whenever a page raises the running maximum, the sums so far are scaled by exp(old maximum - new maximum).
  void attend(size_t row, size_t first_head, size_t num_heads, size_t split) const {
    const Kernels& kernels = job_.kernels;
    const Strided<float> out{partial(row, split, first_head), size_ + kPartialExtra};
    std::fill_n(out.data, num_heads * out.stride, 0.0F);
    for (size_t h = 0; h < num_heads; ++h) out.data[h * out.stride + size_] = std::numeric_limits<float>::lowest();

    const Place place = place_of(row);
    const size_t pages = place.position / kPageTokens + 1;
    for (size_t page = pages * split / splits_; page < pages * (split + 1) / splits_; ++page) {
      const uint8_t* stored = kv_page(place.pages[page], first_head / group_);
      const size_t visible = std::min(kPageTokens, place.position + 1 - page * kPageTokens);
      alignas(64) std::array<float, kHeadsAtOnce * kPageTokens> scores{};
      head_.score(stored, visible, {query(row, first_head), shape_.query_stride()}, num_heads, scores.data());
      for (size_t h = 0; h < num_heads; ++h) {
        float* values = out.data + h * out.stride;
        float* weights = &scores[h * kPageTokens];
        float& top = values[size_];
        float& total = values[size_ + 1];
        if (const float page_top = kernels.maximum(weights, visible); page_top > top) {
          const float shrink = kernels.exponentials(&top, page_top, 1, nullptr);
          kernels.scale(values, shrink, size_, values);
          total *= shrink;
          top = page_top;
        }
        total += kernels.exponentials(weights, top, visible, weights);
      }
      const uint8_t* next = kv_page(place.pages[std::min(page + 1, pages - 1)], first_head / group_);
      head_.add_values(stored, next, visible, scores.data(), num_heads, out);
    }
  }

  // Weights each split by exp(its maximum - the overall maximum), divides by the total weight, and applies the output
  // gate if the model has one.
  void merge(size_t row, size_t head) const {
    std::array<float, kMaxSplits> weights{};
    for (size_t split = 0; split < splits_; ++split) weights[split] = partial(row, split, head)[size_];
    job_.kernels.exponentials(weights.data(), job_.kernels.maximum(weights.data(), splits_), splits_, weights.data());
    float* out = job_.mixed + row * shape_.width() + head * size_;
    std::fill_n(out, size_, 0.0F);
    float total = 0;
    for (size_t split = 0; split < splits_; ++split) {
      job_.kernels.accumulate_f32({{&weights[split], 0}, partial(row, split, head), 1, 1, size_, {out, 0}});
      total += weights[split] * partial(row, split, head)[size_ + 1];
    }
    job_.kernels.scale(out, 1 / total, size_, out);
    if (shape_.gated) job_.kernels.sigmoid_mul(out, query(row, head) + size_, size_, out);
  }

  const MixerJob& job_;
  const AttentionConfig& shape_;
  size_t size_;
  size_t group_;
  KvHead head_;
  float* partials_;
  size_t splits_ = 1;
};

}  // namespace

size_t attention_scratch_floats(const AttentionConfig& shape, size_t max_batch_tokens) {
  return std::max(max_batch_tokens, kMaxSplitRows * kMaxSplits) * shape.num_heads * (shape.head_dim + kPartialExtra);
}

void mix_attention(const MixerJob& job, float* scratch) { Attention(job, scratch).run(); }

}  // namespace shohin::cpu
