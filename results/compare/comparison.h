#pragma once

#include <nlohmann/json_fwd.hpp>

#include "results/compare/figure.h"

namespace shohin::results {

using Rows = std::vector<std::vector<std::string>>;  // The first is the heading.

// What keeps two figures from being like for like. The runtime is not among it: that is what they are compared for.
std::vector<std::string> differences(const Figure& ours, const Figure& theirs);

struct Comparison {
  Figure ours;
  Figure theirs;
  std::vector<std::string> differences;

  // Ours over theirs, only if nothing differs.
  std::optional<double> ratio() const {
    return differences.empty() ? std::optional(ours.value / theirs.value) : std::nullopt;
  }
};

// Each of ours beside those of theirs that have its metric, the most alike first and at most `max_count` of them.
std::vector<Comparison> set_beside(std::span<const Figure> ours, std::span<const Figure> theirs, size_t max_count);
// The latest figure of each runtime and method, fastest first for each model and metric, and each beside that fastest.
std::vector<Comparison> rank_runtimes(std::span<const Figure> oldest_first);

Rows comparison_rows(std::span<const Comparison> comparisons);
Rows ranking_rows(std::span<const Comparison> ranking);
Rows figure_rows(std::span<const Figure> figures);
// The conditions that are not the same in both, without small moves of those that never stand still.
Rows changed_conditions(const Run& before, const Run& after);

nlohmann::ordered_json to_json(const Figure& figure);
nlohmann::ordered_json to_json(std::span<const Comparison> comparisons);

}  // namespace shohin::results
