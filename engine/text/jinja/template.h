#pragma once

#include "text/jinja/expression.h"

namespace shohin::jinja {

enum class Flow : uint8_t { kNext, kContinue, kBreak };
using Statement = std::function<Flow(Scope&, MarkedText& out)>;

// A template is parsed once, and can then be rendered from several threads at a time.
class Template {
 public:
  static constexpr size_t kMaxSourceBytes = size_t{1} << 20;

  explicit Template(std::string_view source);
  MarkedText render(Members variables, double max_seconds = 10) const;

 private:
  Statement body_;
};

}  // namespace shohin::jinja
