#pragma once

#include <algorithm>

#include "platform/bytes.h"

namespace shohin {

// Chooses the size of prefill chunks from the speed of the previous one, so that steps take a bounded time.
class PrefillPace {
 public:
  // A step may take `seconds` while other requests are decoding, and kAlone times as long when none is.
  PrefillPace(double seconds, size_t max_batch_tokens) : seconds_(seconds), max_batch_tokens_(max_batch_tokens) {}

  // Returns the number of prompt tokens for a step that also decodes this many. Prompts get at least half of the batch
  // where its size allows, even if the step then takes too long.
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
  static constexpr size_t kTileRows = 4;  // Kernels process tokens in tiles of this many, so fewer are no cheaper.

  double seconds_;
  size_t max_batch_tokens_;
  double seconds_per_token_ = 0;
};

}  // namespace shohin
