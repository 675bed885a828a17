#pragma once

#include <functional>
#include <string_view>

#include "platform/stopwatch.h"

namespace shohin {

// Reports the progress of long-running work. A default-constructed Progress prints nothing.
class Progress {
 public:
  Progress() = default;
  explicit Progress(std::function<void(std::string_view line)> show) : show_(std::move(show)) {}

  // Shows each line of the text.
  void say(std::string_view text) {
    while (show_ && !text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size());
      show_(text.substr(0, end));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
    quiet_ = {};
  }

  // For use in loops. Shows the line only if nothing has been shown for a few seconds.
  void tick(std::string_view line) {
    if (quiet_.seconds() > 5) say(line);
  }

 private:
  std::function<void(std::string_view)> show_;
  Stopwatch quiet_;
};

}  // namespace shohin
