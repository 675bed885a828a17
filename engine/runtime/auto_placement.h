#pragma once

#include "runtime/plan.h"

namespace shohin {

// Returns the fastest placement that fits in the GPU's free memory. `plan` must be complete except for its placement
// and memory sizes. The first call for a model and a machine times a few sublayers on both devices, and stores the
// times.
Placement measured_placement(const Model& model, const Plan& plan);

}  // namespace shohin
