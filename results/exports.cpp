#include "results/exports.h"

#include <cmath>

#include "results/evidence.h"
#include "results/report.h"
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

std::string junit_document(std::string_view command, size_t tests, size_t failures, size_t errors, size_t skips,
                           std::string_view content) {
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"shohin {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      as_markup(command), tests, failures, errors, skips, content);
}

std::string junit_case(std::string_view name, std::string_view content) {
  return fmt::format("    <testcase classname=\"shohin\" name=\"{}\">{}</testcase>\n", as_markup(name), content);
}

// The row's coverage, and its model if the run has several.
std::string scope_of(const Run& run, const Check& check) {
  const std::string model = model_of(run, check);
  return model.size() <= 1 ? check.coverage
                           : fmt::format("{}{}on {}", check.coverage, check.coverage.empty() ? "" : "; ", model);
}

std::string markdown_list(const Rows& pairs) {
  std::string text;
  for (const std::vector<std::string>& pair : pairs)
    text += fmt::format("- **{}:** {}\n", markdown_text(pair[0]), markdown_text(pair[1]));
  return text;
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
  std::string content = "    <properties>\n";
  for (const std::vector<std::string>& pair : subject_rows(run))
    content += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", as_markup(pair[0]), as_markup(pair[1]));
  content += "    </properties>\n";
  size_t failures = 0;
  size_t skips = 0;
  for (const Check* check : worst_first(run)) {
    const bool failed =
        check->verdict == Verdict::kFail || (inconclusive_fails && check->verdict == Verdict::kInconclusive);
    const bool skipped = !failed && check->verdict != Verdict::kPass;
    failures += failed ? 1 : 0;
    skips += skipped ? 1 : 0;
    const std::string message = as_markup(fmt::format("{}: {}", shown_verdict(*check), check->reason));
    std::string details = as_markup(scope_of(run, *check));
    for (const std::vector<std::string>& pair : differing_answers(*check))
      details += fmt::format("\n{}: {}", as_markup(pair[0]), as_markup(pair[1]));
    content +=
        junit_case(check->name, failed || skipped ? fmt::format(R"(<{0} message="{1}">{2}</{0}>)",
                                                                failed ? "failure" : "skipped", message, details)
                                                  : fmt::format("<system-out>{}\n{}</system-out>", message, details));
  }
  return junit_document(run.command, run.checks.size(), failures, 0, skips, content);
}

std::string to_markdown(const Run& run) {
  Rows subject = subject_rows(run);
  subject.push_back({"Machine", run.machine_name()});
  std::string text =
      fmt::format("### shohin {}: {}\n\n{}\n| Check | Verdict | Result | Coverage |\n|---|---|---|---|\n", run.command,
                  shown_verdict(run), markdown_list(subject));
  std::string answers;
  for (const Check* check : worst_first(run)) {
    text += fmt::format("| {} | {} | {} | {} |\n", markdown_text(check->name), shown_verdict(*check),
                        markdown_text(check->reason), markdown_text(scope_of(run, *check)));
    answers += markdown_list(differing_answers(*check));
  }
  if (!answers.empty()) text += "\nThe answers that differ:\n\n" + answers;
  if (const Claims claims = claims_of(run); !claims.not_established.empty())
    text += fmt::format("\nThis pass did not establish that:\n\n- {}\n", fmt::join(claims.not_established, "\n- "));
  return text + "\n";
}

std::string error_to_junit(std::string_view command, std::string_view cause) {
  return junit_document(command, 1, 0, 1, 0,
                        junit_case(command, fmt::format(R"(<error message="{}"/>)", as_markup(cause))));
}

std::string error_to_markdown(std::string_view command, std::string_view cause) {
  return fmt::format("### shohin {}: could not run\n\n{}\n\n", command, markdown_text(cause));
}

}  // namespace shohin::results
