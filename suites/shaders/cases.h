#pragma once

#include "suites/shaders/rig.h"

namespace shohin::shader_test {

// A case makes its input, calls Rig::run, and checks the output if that returns true.
struct Case {
  std::string name;
  std::function<void(Rig&)> body;
};

using Cases = std::vector<Case>;

enum class Selection : uint8_t {
  kSample,  // Every shader, tile config, epilogue and weight type at least once, for a device that compiles slowly.
  kFull,    // All their combinations.
  kTiming,  // The shapes of the 27B, which are too large for the scalar reference.
};

// Each returns the cases for one rig's tier. Shaders that are the same in every tier get cases only in the portable
// one.
Cases attention_cases(const Rig& rig, Selection selection);
Cases deltanet_cases(const Rig& rig, Selection selection);
Cases logits_cases(const Rig& rig, Selection selection);
Cases matmul_cases(const Rig& rig, Selection selection);
Cases prepare_cases(const Rig& rig, Selection selection);
Cases utility_cases(const Rig& rig, Selection selection);

// Large enough that a shader which forgot it would fail.
constexpr float kEpsilon = 0.01F;
// A timing reads this many bytes before it reads any again. That is several times the cache of today's GPUs.
constexpr size_t kColdBytes = size_t{512} << 20;

}  // namespace shohin::shader_test
