#include "harness/cli/ci_reports.h"

#include "harness/cli/output_path.h"
#include "platform/fail.h"
#include "platform/files.h"
#include "results/exports.h"

namespace shohin::cli {
namespace {

std::string last_value(const CLI::Option& flag) { return flag.results().empty() ? "" : flag.results().back(); }

}  // namespace

CiReports::CiReports(CLI::App& flags, const RunDestination& destination)
    : flags_(flags),
      destination_(destination),
      junit_(flags.add_option("--junit", "Write JUnit XML to this file")->type_name("FILE")),
      summary_(flags.add_option("--summary", "Append a Markdown summary to this file")->type_name("FILE")) {}

std::string CiReports::path_of(const CLI::Option& flag) const {
  std::string path = last_value(flag);
  if (path.empty()) return path;
  if (is_same_file(path, RunDestination{.database = last_value(*flags_.get_option("--db"))}.path()))
    fail("{} {} is the database itself", flag.get_name(), path);
  require_replaceable(path);
  return path;
}

void CiReports::write_junit(const std::string& text) const {
  const std::string path = path_of(*junit_);
  if (path.empty()) return;
  AtomicFile file(path);
  file.write(bytes_of(text));
  file.commit();
}

void CiReports::append_summary(const std::string& text) const {
  if (const std::string path = path_of(*summary_); !path.empty())
    FileHandle(path, FileHandle::Mode::kAppend).append_whole(bytes_of(text));
}

void CiReports::begin() {
  if (!path_of(*junit_).empty() && !path_of(*summary_).empty() && is_same_file(path_of(*junit_), path_of(*summary_)))
    fail("--junit and --summary name the same file");
  write_junit(results::error_to_junit(destination_.command, "the run did not finish"));
  append_summary("");
}

void CiReports::write(const results::Run& run, bool inconclusive_fails) {
  append_summary(results::to_markdown(run));
  write_junit(results::to_junit(run, inconclusive_fails));
}

void CiReports::write_error(std::string_view cause) noexcept {
  const auto attempt = [](const std::function<void()>& write) {
    try {
      write();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller shows the first error.
    }
  };
  attempt([&] { append_summary(results::error_to_markdown(destination_.command, cause)); });
  attempt([&] { write_junit(results::error_to_junit(destination_.command, cause)); });
}

}  // namespace shohin::cli
