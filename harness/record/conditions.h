#pragma once

#include "harness/checkpoint/verify.h"
#include "results/run.h"
#include "runtime/plan.h"
#include "shohin/version.h"

namespace shohin {

// As in "shohin 0.1.0 (COMMIT)".
std::string build_name();

// $SHOHIN_MACHINE, or else the host's name.
std::string machine_name();
// An id derived from $SHOHIN_MACHINE or, if that is not set, from the system's installation id and its processor.
std::string machine_id();

results::Conditions build_conditions();
results::Conditions machine_conditions();
results::Conditions file_conditions(const checkpoint::Identity& identity);
// The conditions of the build, the machine and the file together.
results::Conditions base_conditions(const checkpoint::Identity& identity);
results::Conditions model_conditions(const Model& model);
// The model, and where and how the engine runs it.
results::Conditions engine_conditions(const Model& model, const Plan& plan);

}  // namespace shohin
