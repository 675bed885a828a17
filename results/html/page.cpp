#include "results/html/page.h"

#include <algorithm>

#include "results/compare/comparison.h"
#include "results/evidence.h"
#include "results/html/charts.h"
#include "results/words.h"

namespace shohin::results {
namespace {

constexpr size_t kListedRuns = 30;

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>Shohin report</title><link rel="icon" href="data:,">
<style>
body { max-width: 96rem; margin: 1.5rem auto; padding: 0 1rem; font: 14px/1.4 system-ui, sans-serif; color: #1f2328; background: #fff }
h2 { margin: 1.5rem 0 0.5rem; font-size: 1.15rem } p, li { color: #59636e }
.table { overflow-x: auto } table { width: 100%; border-collapse: collapse }
th, td { padding: 0.2rem 0.6rem 0.2rem 0; border-bottom: 1px solid #d8dee4; text-align: left; vertical-align: top; white-space: nowrap }
th { font-size: 0.75rem; color: #59636e } td:last-child { white-space: normal; min-width: 24rem }
.pass { color: #1a7f37 } .fail { color: #cf222e; font-weight: 600 } .inconclusive, .unfinished { color: #9a6700 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr)); gap: 1rem }
figure { margin: 0 } figcaption { font-weight: 600 } ul { margin: 0; padding: 0; list-style: none; font-size: 0.8rem }
svg text { font-size: 14px; fill: #59636e } .grid { stroke: #e6eaee }
polyline { fill: none; stroke: currentColor; stroke-width: 2 } circle { fill: currentColor }
.c0 { color: #0072b2 } .c1 { color: #d55e00 } .c2 { color: #009e73 } .c3 { color: #cc79a7 } .c4 { color: #e69f00 } .c5 { color: #555 }
</style>
<h1>Shohin report</h1>
)";

std::string html_table(const Rows& rows) {
  if (rows.size() < 2) return "";
  std::string html = R"(<div class="table"><table>)";
  for (const std::vector<std::string>& row : rows) {
    html += "\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = as_markup(row[i]);
      html += &row == rows.data()       ? "<th>" + cell
              : rows[0][i] == "VERDICT" ? fmt::format(R"(<td class="{0}">{0})", cell)
                                        : "<td>" + cell;
    }
  }
  return html + "</table></div>";
}

std::string html_charts(const std::vector<Chart>& charts) {
  std::string html;
  for (const Chart& chart : charts) html += chart.html();
  return html.empty() ? "" : fmt::format(R"(<div class="charts">{}</div>)", html);
}

std::string section(std::string_view title, const std::string& body, std::string_view how_to_fill) {
  return fmt::format("<section><h2>{}</h2>{}</section>\n", title,
                     body.empty() ? fmt::format("<p>Nothing yet: {}.", how_to_fill) : body);
}

Rows verdict_rows(std::span<const Run> runs) {
  Rows rows = {{"RUN", "STARTED", "MACHINE", "COMMAND", "MODEL", "VERDICT", "RESULT"}};
  for (auto run = runs.rbegin(); run != runs.rend() && rows.size() <= kListedRuns; ++run) {
    if (run->command == "import") continue;
    const Check* cause = run->deciding_check();
    rows.push_back({std::to_string(run->id), run->started, run->machine_name(), run->command,
                    run->known("model.name") + (run->known("model.synthetic") == "true" ? " (synthetic)" : ""),
                    shown_verdict(*run), cause != nullptr ? fmt::format("{}: {}", cause->name, cause->reason) : ""});
  }
  return rows;
}

std::string vendor_comparison(std::span<const Run> runs, std::span<const Figure> claims) {
  std::map<std::string, Figure> latest;
  for (const Run& run : runs) {
    for (const Figure& f : figures_of(run)) {
      if (f.origin == "local")
        latest[fmt::format("{}|{}|{}|{}|{}|{}", f.metric, f.model, f.format, f.hardware, f.runtime, f.backend)] = f;
    }
  }
  std::vector<Figure> ours;
  ours.reserve(latest.size());
  for (const auto& [key, figure] : latest) ours.push_back(figure);
  const std::vector<Comparison> comparisons = compare_figures(ours, claims, 1);
  std::map<std::string, std::string> sources;
  for (const Comparison& c : comparisons)
    sources[c.theirs.id] = fmt::format("{}, {}", c.theirs.publisher, c.theirs.source);
  std::string list;
  for (const auto& [id, source] : sources) list += fmt::format("<li>{}: {}", as_markup(id), as_markup(source));
  return comparisons.empty() ? "" : fmt::format("{}<ul>{}</ul>", html_table(comparison_rows(comparisons)), list);
}

}  // namespace

std::string html_report(std::span<const Run> runs, std::span<const Figure> claims) {
  return std::string(kPageHead) + section("Verdicts", html_table(verdict_rows(runs)), "run shohin check") +
         section("Trends", html_charts(trend_charts(runs)), "measure a model more than once") +
         section("Latency", html_charts(latency_charts(runs)), "run shohin load") +
         section("Bandwidth roofline", html_charts(roofline_charts(runs)), "run shohin bench") +
         section("Error by layer", html_charts(sublayer_error_charts(runs)), "run shohin parity") +
         section("Vendor beside local", vendor_comparison(runs, claims), "run shohin bench with pp512 or tg128");
}

}  // namespace shohin::results
