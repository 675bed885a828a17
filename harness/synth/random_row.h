#pragma once

#include "gguf/types.h"
#include "harness/synth/random.h"

namespace shohin::synth {

// Writes random blocks whose weights have mean 0 and about this root mean square.
void write_random_row(gguf::Type type, size_t columns, float rms, Random& random, uint8_t* row);

}  // namespace shohin::synth
