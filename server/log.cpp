#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace shohin::server::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger shared = [] {
    spdlog::logger made("shohin", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return shared;
}

}  // namespace

void info(std::string_view line) { logger().log(spdlog::level::info, line); }
void warning(std::string_view line) { logger().log(spdlog::level::warn, line); }
void only_warnings() { logger().set_level(spdlog::level::warn); }

}  // namespace shohin::server::log
