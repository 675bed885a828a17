#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>  // Since fmt 11, fmt::join is declared here.

#include <utility>

#include "shohin/error.h"

namespace shohin {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace shohin
