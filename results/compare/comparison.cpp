#include "results/compare/comparison.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "results/compare/hardware.h"
#include "results/words.h"

namespace shohin::results {
namespace {

// PQ2_0 is the vendor's first Q2_0 under a new number.
std::string layout_of(const std::string& format) { return key_of(format) == "q20g128" ? "pq20" : key_of(format); }

// Tokenizers and templates keep a prompt's length from being met exactly.
bool nearly_same(const std::string& a, const std::string& b, double share) {
  char* a_end = nullptr;
  char* b_end = nullptr;
  const double x = std::strtod(a.c_str(), &a_end);
  const double y = std::strtod(b.c_str(), &b_end);
  return !a.empty() && !b.empty() && *a_end == 0 && *b_end == 0 && std::abs(x - y) <= share * std::max(x, y);
}

std::string shown(const std::string& text) { return text.empty() ? "not stated" : first_characters(text, 48); }
std::string amount(const Figure& figure) { return rounded(figure.value) + " " + figure.unit; }
std::string runtime_of(const Figure& f) {
  return f.backend.empty() ? f.runtime : fmt::format("{}, {}", f.runtime, f.backend);
}

std::string remarks_on(const Comparison& comparison) {
  std::vector<std::string> remarks = comparison.differences;
  if (const std::string doubt = bandwidth_doubt(comparison.theirs); !doubt.empty()) remarks.push_back(doubt);
  return fmt::format("{}", fmt::join(remarks, "; "));
}

std::string ratio_text(const Comparison& comparison) {
  return comparison.ratio() ? fmt::format("{:.2f}x", *comparison.ratio()) : "-";
}

}  // namespace

std::vector<std::string> differences(const Figure& ours, const Figure& theirs) {
  // Few sources state these, so they count only where both sides do.
  static const std::set<std::string> kRarelyStated = {"kv_type", "sha256", "threads", "context"};
  std::vector<std::string> found;
  const auto check = [&](const std::string& name, const std::string& a, const std::string& b, bool same) {
    if (!same || a.empty()) found.push_back(fmt::format("{}: {} against {}", name, shown(a), shown(b)));
  };
  const auto stated = [](const Figure& figure, const std::string& name) {
    return figure.method.contains(name) ? figure.method.at(name) : "";
  };
  if (stated(ours, "sha256").empty() || stated(ours, "sha256") != stated(theirs, "sha256")) {
    check("model", ours.model, theirs.model, key_of(ours.model) == key_of(theirs.model));
    check("format", ours.format, theirs.format, layout_of(ours.format) == layout_of(theirs.format));
  }
  check("metric", ours.metric, theirs.metric, ours.metric == theirs.metric);
  check("unit", ours.unit, theirs.unit, ours.unit == theirs.unit);
  check("hardware", ours.hardware, theirs.hardware, chip_of(ours.hardware) == chip_of(theirs.hardware));
  Conditions names = ours.method;
  names.insert(theirs.method.begin(), theirs.method.end());
  for (const auto& [name, unused] : names) {
    const std::string a = stated(ours, name);
    const std::string b = stated(theirs, name);
    if (kRarelyStated.contains(name) && (a.empty() || b.empty())) continue;
    check(name, a, b, key_of(a) == key_of(b) || (name.ends_with("_tokens") && nearly_same(a, b, 0.02)));
  }
  return found;
}

std::vector<Comparison> compare_figures(std::span<const Figure> ours, std::span<const Figure> theirs,
                                        size_t max_count) {
  std::vector<Comparison> all;
  for (const Figure& figure : ours) {
    std::multimap<size_t, Comparison> by_distance;
    for (const Figure& other : theirs) {
      if (other.metric != figure.metric) continue;
      Comparison comparison{figure, other, differences(figure, other)};
      by_distance.emplace(comparison.differences.size(), std::move(comparison));
    }
    size_t taken = 0;
    for (auto& [distance, comparison] : by_distance) {
      if (taken++ < max_count || distance == 0) all.push_back(std::move(comparison));
    }
  }
  return all;
}

std::vector<Comparison> rank_runtimes(std::span<const Figure> oldest_first) {
  std::map<std::pair<std::string, std::string>, std::map<std::vector<std::string>, Figure>> latest;
  for (const Figure& figure : oldest_first) {
    std::vector<std::string> key = {figure.runtime, figure.backend, figure.model, figure.format};
    for (const auto& [name, value] : figure.method) key.insert(key.end(), {name, value});
    latest[{key_of(figure.model), figure.metric}][key] = figure;
  }
  std::vector<Comparison> ranking;
  for (const auto& [contest, figures] : latest) {
    std::multimap<double, Figure> by_speed;
    for (const auto& [key, figure] : figures)
      by_speed.emplace(figure.less_is_better() ? figure.value : -figure.value, figure);
    const Figure& fastest = by_speed.begin()->second;
    for (const auto& [speed, figure] : by_speed) {
      ranking.push_back(
          {figure, fastest, &figure == &fastest ? std::vector<std::string>() : differences(figure, fastest)});
    }
  }
  return ranking;
}

Rows comparison_rows(std::span<const Comparison> comparisons) {
  Rows rows = {{"METRIC", "RUN", "OURS", "BESIDE", "ORIGIN", "RUNTIME", "THEIRS", "LIKE FOR LIKE", "WHAT DIFFERS"}};
  for (const Comparison& c : comparisons) {
    rows.push_back({c.ours.metric, c.ours.id, amount(c.ours), c.theirs.id, c.theirs.origin, runtime_of(c.theirs),
                    amount(c.theirs), ratio_text(c), remarks_on(c)});
  }
  return rows;
}

Rows ranking_rows(std::span<const Comparison> ranking) {
  Rows rows = {{"METRIC", "RUNTIME", "MODEL", "FORMAT", "VALUE", "RUN", "TO THE FIRST", "WHAT DIFFERS"}};
  for (const Comparison& c : ranking) {
    rows.push_back({c.ours.metric, runtime_of(c.ours), c.ours.model, c.ours.format, amount(c.ours), c.ours.id,
                    ratio_text(c), remarks_on(c)});
  }
  return rows;
}

Rows figure_rows(std::span<const Figure> figures) {
  Rows rows = {{"CLAIM", "ORIGIN", "MODEL", "FORMAT", "HARDWARE", "RUNTIME", "METRIC", "VALUE", "DOUBT"}};
  for (const Figure& f : figures) {
    rows.push_back(
        {f.id, f.origin, f.model, f.format, f.hardware, runtime_of(f), f.metric, amount(f), bandwidth_doubt(f)});
  }
  return rows;
}

Rows changed_conditions(const Run& before, const Run& after) {
  static const std::set<std::string> kVolatile = {"machine.load",
                                                  "machine.available_bytes",
                                                  "machine.memory_pressure",
                                                  "machine.celsius",
                                                  "machine.cpu_mhz",
                                                  "gpu.mhz",
                                                  "gpu.celsius",
                                                  "power.watts"};
  Conditions names = before.conditions;
  names.insert(after.conditions.begin(), after.conditions.end());
  Rows rows = {{"CHANGED", fmt::format("RUN {}", before.id), fmt::format("RUN {}", after.id)}};
  for (const auto& [name, unused] : names) {
    const std::string a = before.known(name);
    const std::string b = after.known(name);
    if (a != b && !(kVolatile.contains(name) && nearly_same(a, b, 0.2))) rows.push_back({name, shown(a), shown(b)});
  }
  return rows;
}

nlohmann::ordered_json to_json(const Figure& f) {
  return {{"id", f.id},           {"origin", f.origin},   {"model", f.model},       {"format", f.format},
          {"runtime", f.runtime}, {"backend", f.backend}, {"hardware", f.hardware}, {"metric", f.metric},
          {"value", f.value},     {"unit", f.unit},       {"method", f.method},     {"publisher", f.publisher},
          {"source", f.source},   {"date", f.date},       {"note", f.note},         {"doubt", bandwidth_doubt(f)}};
}

nlohmann::ordered_json to_json(std::span<const Comparison> comparisons) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Comparison& c : comparisons) {
    list.push_back({{"ours", to_json(c.ours)},
                    {"theirs", to_json(c.theirs)},
                    {"ratio", c.ratio() ? Json(*c.ratio()) : Json()},
                    {"differences", c.differences}});
  }
  return list;
}

}  // namespace shohin::results
