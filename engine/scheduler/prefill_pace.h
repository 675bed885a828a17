#pragma once

#include <algorithm>

#include "platform/bytes.h"

namespace shohin {

// Sizes prefill chunks by time, from how long the last one took.
class PrefillPace {
 public:
  // A step may take `seconds` while streams wait for it, and a few times that while only a newcomer could.
  PrefillPace(double seconds, size_t max_batch_tokens) : seconds_(seconds), max_batch_tokens_(max_batch_tokens) {}

  // Prompt tokens for a step that also decodes this many. Prompts get at least half of a step, however long that takes.
  size_t prefill_token_budget(size_t num_decode_tokens) const {
    const double affordable =
        seconds_per_token_ > 0 ? seconds_ * (num_decode_tokens > 0 ? 1 : kAlone) / seconds_per_token_ : kFirstRows;
    const size_t rows = static_cast<size_t>(std::min(affordable, 1e6)) / kTileRows * kTileRows;
    const size_t min_rows = round_up(std::max<size_t>(2 * num_decode_tokens, 1), kTileRows);
    return std::max(std::min(std::max(rows, min_rows), max_batch_tokens_), num_decode_tokens + 1) - num_decode_tokens;
  }

  void observe(size_t rows, double seconds) { seconds_per_token_ = seconds / static_cast<double>(rows); }

 private:
  static constexpr double kAlone = 5;
  static constexpr double kFirstRows = 8;
  static constexpr size_t kTileRows = 4;  // Fewer cost the kernels as much.

  double seconds_;
  size_t max_batch_tokens_;
  double seconds_per_token_ = 0;
};

}  // namespace shohin
