#pragma once

#include "harness/checkpoint/verify.h"
#include "results/run.h"
#include "runtime/plan.h"

namespace shohin {

std::string_view version();
std::string_view commit();

// The build, the machine and the file.
results::Conditions base_conditions(const checkpoint::Identity& identity);
// The model, and where and how the engine runs it.
results::Conditions engine_conditions(const Model& model, const Plan& plan);

}  // namespace shohin
