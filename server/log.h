#pragma once

#include <string_view>

// Thread-safe logging to standard error. Callers must not log text from a request.
namespace shohin::server::log {

void info(std::string_view line);
void warning(std::string_view line);
void only_warnings();

}  // namespace shohin::server::log
