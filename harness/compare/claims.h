#pragma once

#include "harness/record/recorder.h"
#include "harness/subject/subject.h"
#include "results/compare/comparison.h"

namespace shohin::compare {

// The published figures that are built in, and those that were imported into this database, if it exists.
std::vector<results::Figure> all_claims(const RunDestination& destination);
// A published figure by its id, or all figures of a stored run by its number.
std::vector<results::Figure> figures_named(const std::string& name, const RunDestination& destination);

// Pass is reproduced, fail is not reproduced and inconclusive is not comparable.
results::Check judge_claim(const results::Figure& ours, const results::Figure& claim);
// Measures by the claim's own method. That is stored as a run, and the judgement as another, which is returned.
results::Run reproduce(const std::string& claim, const SubjectOptions& subject, const RunDestination& destination,
                       Progress& progress);

}  // namespace shohin::compare
