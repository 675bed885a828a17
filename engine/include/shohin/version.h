#pragma once

#include <string_view>

namespace shohin {

/// The release, such as "0.1.0".
__attribute__((visibility("default"))) std::string_view version();

/// The git commit that was built, with "-dirty" appended if there were local changes, or "unknown".
__attribute__((visibility("default"))) std::string_view commit();

}  // namespace shohin
