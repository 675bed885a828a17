#pragma once

#include "results/run.h"

// What a run has to show before it may pass, and what a pass then means.
namespace shohin::results {

// Appended to a row's reason, and followed by the user's, when a difference was accepted instead of judged.
constexpr std::string_view kAcceptedMark = "; accepted: ";
// The stored limit of a figure for which the user set none.
constexpr double kNoLimit = 1e300;

// True for a row that holds figures which nothing judges. Such a row is stored as a pass.
bool is_measurement(const Check& check);
// The verdicts as people read them, with "measured" in place of a pass that judges nothing.
std::string shown_verdict(const Check& check);
std::string shown_verdict(const Run& run);

// An inconclusive row for each of the `required` names that has no row.
std::vector<Check> missing_evidence(std::span<const Check> checks, std::span<const std::string> required);

// Each entry completes the words "This pass established that".
struct Claims {
  std::vector<std::string> established;
  std::vector<std::string> not_established;
};
// Empty unless the run passed and its command judges something.
Claims claims_of(const Run& run);

}  // namespace shohin::results
