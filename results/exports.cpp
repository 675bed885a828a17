#include "results/exports.h"

#include <cmath>

#include "results/table.h"
#include "results/words.h"

namespace shohin::results {
namespace {

std::string csv_text(std::string_view text) {
  const bool is_formula = trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + "\",";
}

std::string csv_number(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{},", *value) : ",";
}

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~#@!$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

// The byte order mark makes spreadsheets read UTF-8.
std::string csv_heading() {
  return "\xef\xbb\xbfrun,uid,started,command,label,machine,commit,runtime,model,model_sha256,placement,check,verdict,"
         "reason,"
         "metric,subject,value,unit,limit,throttled\r\n";
}

std::string csv_rows(const Run& run) {
  std::string start = fmt::format("{},", run.id);
  for (const std::string& text :
       {run.uid, run.started, run.command, run.label, run.machine_name(), run.known("shohin.commit"),
        run.known("runtime.name"), run.known("model.name"), run.known("model.sha256"), run.known("engine.placement")}) {
    start += csv_text(text);
  }
  std::string rows;
  for (const Check& check : run.checks) {
    const std::string head = start + csv_text(check.name) + csv_text(name_of(check.verdict)) + csv_text(check.reason);
    if (check.samples.empty()) rows += head + ",,,,,\r\n";
    for (const Sample& s : check.samples) {
      rows += fmt::format("{}{}{}{}{}{}{}\r\n", head, csv_text(s.metric), csv_text(s.subject), csv_number(s.value),
                          csv_text(s.unit), csv_number(s.limit), s.throttled ? 1 : 0);
    }
  }
  return rows;
}

std::string to_junit(const Run& run, bool inconclusive_fails) {
  std::string cases;
  size_t failures = 0;
  size_t skips = 0;
  for (const Check& check : run.checks) {
    const bool failed =
        check.verdict == Verdict::kFail || (inconclusive_fails && check.verdict == Verdict::kInconclusive);
    const bool skipped = !failed && check.verdict != Verdict::kPass;
    failures += failed ? 1 : 0;
    skips += skipped ? 1 : 0;
    const std::string message = as_markup(fmt::format("{}: {}", name_of(check.verdict), check.reason));
    const std::string inside = failed || skipped
                                   ? fmt::format(R"(<{} message="{}"/>)", failed ? "failure" : "skipped", message)
                                   : fmt::format("<system-out>{}</system-out>", message);
    cases +=
        fmt::format("    <testcase classname=\"shohin\" name=\"{}\">{}</testcase>\n", as_markup(check.name), inside);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"shohin {}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      as_markup(run.command), run.checks.size(), failures, skips, cases);
}

std::string to_markdown(const Run& run) {
  std::string text = fmt::format("### shohin {}: {}\n\n{}, on {}\n\n| Check | Verdict | Result |\n|---|---|---|\n",
                                 run.command, name_of(overall_verdict(run.checks)),
                                 markdown_text(run.known("model.name")), markdown_text(run.machine_name()));
  for (const Check& check : run.checks) {
    text += fmt::format("| {} | {} | {} |\n", markdown_text(check.name), name_of(check.verdict),
                        markdown_text(check.reason));
  }
  return text;
}

}  // namespace shohin::results
