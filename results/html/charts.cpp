#include "results/html/charts.h"

#include <algorithm>
#include <ranges>

#include "results/compare/figure.h"
#include "results/statistics.h"
#include "results/words.h"

namespace shohin::results {
namespace {

constexpr size_t kLatestRuns = 2;

Chart::Series& series_named(Chart& chart, const std::string& name, bool line, bool dots) {
  const auto found = std::ranges::find(chart.series, name, &Chart::Series::name);
  return found != chart.series.end() ? *found : chart.series.emplace_back(Chart::Series{name, {}, line, dots});
}

std::string run_title(const Run& run) {
  return fmt::format("run {}, {} on {}", run.id, run.known("model.name"), run.machine_name());
}

Chart distribution(const Run& run, const std::string& metric, const std::string& title) {
  Chart chart{fmt::format("{}: {}", title, run_title(run)), {"milliseconds", true}, {"% at or below"}};
  for (const Check& check : run.checks) {
    const std::vector<double> values = check.values(metric);
    if (!check.name.starts_with("load.") || values.empty()) continue;
    Chart::Series& series = series_named(chart, check.name, true, false);
    for (int share = 0; share <= 100; ++share)
      series.points.push_back({1e3 * percentile(values, share), static_cast<double>(share)});
  }
  return chart;
}

}  // namespace

std::vector<Chart> trend_charts(std::span<const Run> runs) {
  std::map<std::string, Chart> charts;
  for (const Run& run : runs) {
    for (const Figure& figure : figures_of(run)) {
      if (figure.origin != "local" || figure.metric == "decode_aggregate") continue;
      const std::string title =
          fmt::format("{}: {} {} on {}", figure.metric, figure.model, figure.format, run.machine_name());
      Chart& chart =
          charts.try_emplace(title, Chart{title, {"commit, in the order of the runs"}, {figure.unit}}).first->second;
      const std::string version = run.known(figure.runtime == "shohin" ? "shohin.commit" : "runtime.version");
      std::string name = fmt::format("{} {}", figure.runtime, run.known("engine.placement"));
      for (const auto& [key, value] : figure.method) {
        if (key != "sha256" && key != "throttled" && key != "placement") name += fmt::format(", {} {}", key, value);
      }
      series_named(chart, name, true, true)
          .points.push_back({static_cast<double>(chart.x.labels.size()), figure.value,
                             fmt::format("run {}, {}, {}: {}{}", run.id, run.started, version, rounded(figure.value),
                                         figure.method.contains("throttled") ? ", throttled" : "")});
      chart.x.labels.push_back(first_characters(version, 7));
    }
  }
  std::vector<Chart> trends;
  for (auto& [title, chart] : charts) {
    if (chart.x.labels.size() > chart.series.size()) trends.push_back(std::move(chart));
  }
  return trends;
}

std::vector<Chart> latency_charts(std::span<const Run> runs) {
  std::vector<Chart> charts;
  for (auto run = runs.rbegin(); run != runs.rend() && charts.size() < 2 * kLatestRuns; ++run) {
    if (run->command != "load") continue;
    charts.push_back(distribution(*run, "ttft", "Time to first token"));
    charts.push_back(distribution(*run, "itl", "Time between chunks"));
  }
  return charts;
}

std::vector<Chart> roofline_charts(std::span<const Run> runs) {
  std::map<std::string, Chart> charts;
  std::map<std::pair<std::string, std::string>, double> roofs;  // By machine and device.
  for (const Run& run : runs) {
    const Check* bandwidth = run.find("bench.bandwidth");
    const auto decode =
        std::ranges::find_if(run.checks, [](const Check& check) { return check.name.starts_with("bench.tg"); });
    // A placement over two devices has no single bandwidth limit.
    if (bandwidth == nullptr || decode == run.checks.end() || bandwidth->values("bytes_a_token").size() != 1) continue;
    const std::string machine = run.machine_name();
    Chart& chart =
        charts.try_emplace(machine, Chart{"Decode on " + machine, {"GB moved per token", true}, {"tokens/s", true}})
            .first->second;
    const std::string& device = bandwidth->samples.front().subject;
    double& roof = roofs[{machine, device}];
    roof = std::max(roof, largest(bandwidth->values("read_bandwidth")) / 1e9);
    series_named(chart, "runs on the " + device, false, true)
        .points.push_back({bandwidth->values("bytes_a_token").front() / 1e9, mean(decode->values("tg")),
                           fmt::format("{}: {}", run_title(run), bandwidth->reason)});
  }
  for (const auto& [place, roof] : roofs) {
    Chart& chart = charts[place.first];
    const auto [leftmost, rightmost] = std::ranges::minmax(
        series_named(chart, "runs on the " + place.second, false, true).points, {}, &Chart::Point::x);
    chart.series.push_back({fmt::format("limit of the {} at {:.0f} GB/s", place.second, roof),
                            {{leftmost.x / 2, 2 * roof / leftmost.x}, {2 * rightmost.x, roof / rightmost.x / 2}}});
  }
  std::vector<Chart> all;
  all.reserve(charts.size());
  for (auto& [machine, chart] : charts) all.push_back(std::move(chart));
  return all;
}

std::vector<Chart> sublayer_error_charts(std::span<const Run> runs) {
  std::vector<Chart> charts;
  for (auto run = runs.rbegin(); run != runs.rend() && charts.size() < kLatestRuns; ++run) {
    const Check* sublayers = run->find("parity.blocks");
    // A gate may check one model and time another, and its conditions name the timed one.
    if (sublayers == nullptr || run->command == "gate") continue;
    Chart chart{"Error in a decode step: " + run_title(*run),
                {"sublayer"},
                {"relative error", true},
                {{"error", {}, true, true}, {"limit"}}};
    for (const Sample& sample : sublayers->samples) {
      if (sample.metric != "output_error" || !sample.subject.ends_with("(batch 1)") ||
          sample.subject.starts_with("embedding"))
        continue;
      const auto at = static_cast<double>(chart.x.labels.size());
      chart.series[0].points.push_back({at, sample.value, fmt::format("{}: {:.2g}", sample.subject, sample.value)});
      chart.series[1].points.push_back({at, sample.limit.value_or(0)});
      chart.x.labels.push_back(sample.subject.substr(0, sample.subject.find_first_of(". ", 4)));
    }
    charts.push_back(std::move(chart));
  }
  return charts;
}

}  // namespace shohin::results
