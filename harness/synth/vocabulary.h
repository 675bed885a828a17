#pragma once

#include "gguf/header_writer.h"
#include "harness/synth/shape.h"

namespace shohin::synth {

// Adds a byte-level BPE vocabulary of made-up words, Qwen's added tokens at their published ids, and a chat template.
void add_vocabulary(const Shape& shape, gguf::Header& header);

}  // namespace shohin::synth
