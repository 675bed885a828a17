#pragma once

#include <nlohmann/json_fwd.hpp>

#include "results/compare/figure.h"

namespace shohin::results {

using Rows = std::vector<std::vector<std::string>>;  // The first row is the heading.

// Lists the differences that make two figures not comparable. The runtime is not one, since it is what is being
// compared.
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

// Pairs each of `ours` with the `max_count` most similar figures of `theirs` that have the same metric, and with every
// one that is fully comparable.
std::vector<Comparison> compare_figures(std::span<const Figure> ours, std::span<const Figure> theirs, size_t max_count);
// Takes the latest figure of each runtime and method, sorts them by speed for each model and metric, and compares each
// with the fastest.
std::vector<Comparison> rank_runtimes(std::span<const Figure> oldest_first);

Rows comparison_rows(std::span<const Comparison> comparisons);
Rows ranking_rows(std::span<const Comparison> ranking);
Rows figure_rows(std::span<const Figure> figures);
// Lists the conditions that differ between two runs. Small changes in volatile ones, such as temperature, are ignored.
Rows changed_conditions(const Run& before, const Run& after);

nlohmann::ordered_json to_json(const Figure& figure);
nlohmann::ordered_json to_json(std::span<const Comparison> comparisons);

}  // namespace shohin::results
