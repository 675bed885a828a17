#pragma once

#include "harness/record/recorder.h"
#include "harness/subject/subject.h"
#include "results/compare/comparison.h"

namespace shohin::compare {

// The published figures that are built in, and those that were imported into this database, if it exists.
std::vector<results::Figure> all_claims(const RunDestination& destination);
// A published figure by its id, or all figures of a stored run by its number.
std::vector<results::Figure> figures_named(const std::string& name, const RunDestination& destination);

// A pass means that the claim was reproduced, a fail that it was not, and inconclusive that the two are not comparable.
results::Check judge_claim(const results::Figure& ours, const results::Figure& claim);
// Measures with the claim's own method. The measurement is stored as one run and the judgement as a second, which is
// returned.
results::Run reproduce(const std::string& claim, const SubjectOptions& subject, const RunDestination& destination,
                       Progress& progress);

}  // namespace shohin::compare
