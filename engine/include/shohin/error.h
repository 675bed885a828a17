#pragma once

#include <stdexcept>

namespace shohin {

/// Thrown for invalid input, and when the machine cannot do what was asked. `what()` names the cause.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shohin
