#pragma once

#include "runtime/plan.h"

namespace shohin {

// The fastest placement within the GPU's free memory, for a plan that has all but its placement and memory chosen.
// The first call for a model and a machine times a few of its blocks on both sides, and keeps the times.
Placement measured_placement(const Model& model, const Plan& plan);

}  // namespace shohin
