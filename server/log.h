#pragma once

#include <string_view>

// Lines on standard error, from any thread. No caller passes text from a request.
namespace shohin::server::log {

void info(std::string_view line);
void warning(std::string_view line);
void only_warnings();

}  // namespace shohin::server::log
