#version 460
// Lists the best candidates of each row of logits, without sorting, straight into host memory. One workgroup takes one
// row, with the summaries that summarize.comp made of it.
//
// The row's runs are dealt into GROUPS groups, and the floor is the top logit of the WANTED-th best group. At least
// WANTED logits reach that floor (fewer only if the row has fewer runs), and seldom many more. Only the runs whose top
// reaches it are read, and every logit that reaches it is listed, in no order. A count above CAPACITY tells the host
// that the list is incomplete.
#extension GL_KHR_memory_scope_semantics : require
#include "common.glsl"

#define take_place(counter) atomicAdd(counter, 1u, gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsRelaxed)

layout(constant_id = RUN_ID) const uint RUN = 256;
layout(constant_id = WANTED_ID) const uint WANTED = 64;
layout(constant_id = CAPACITY_ID) const uint CAPACITY = 1022;
const uint GROUPS = 2 * WANTED;
const float LOWEST = -3e38;

layout(push_constant) uniform Arguments {
  ConstFloats logits;
  ConstFloats2 summaries;
  Words2 top_k_records;  // One TopKRecord (engine/vulkan/workspace.h) per row.
  uint vocab_size;
};

shared vec2 groups[GROUPS];
shared float threshold;
shared uint run_count;
shared uint listed_runs[CAPACITY];
shared uint count;

vec2 joined(vec2 a, vec2 b) {
  const float top = max(a.x, b.x);
  return vec2(top, a.y * exp(a.x - top) + b.y * exp(b.x - top));
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.x;
  const uint runs = (vocab_size + RUN - 1) / RUN;
  const uint record = row * (CAPACITY + 2);
  if (t == 0) run_count = 0, count = 0, threshold = LOWEST;
  if (t < GROUPS) {
    vec2 group = vec2(LOWEST, 0);
    for (uint run = t; run < runs; run += GROUPS) group = joined(group, summaries.at[row * runs + run]);
    groups[t] = group;
  }
  barrier();
  if (t < GROUPS) {
    uint rank = 0;
    for (uint i = 0; i < GROUPS; ++i) rank += uint(groups[i].x > groups[t].x || (groups[i].x == groups[t].x && i < t));
    if (rank == min(WANTED, runs) - 1) threshold = groups[t].x;
  }
  barrier();
  for (uint run = t; run < runs; run += THREADS) {
    if (summaries.at[row * runs + run].x >= threshold) listed_runs[min(take_place(run_count), CAPACITY - 1)] = run;
  }
  [[unroll]] for (uint stride = GROUPS / 2; stride > 0; stride /= 2) {
    if (t < stride) groups[t] = joined(groups[t], groups[t + stride]);
    barrier();
  }

  const uint IN_FLIGHT = 16;
  const uint end = min(run_count, CAPACITY) * RUN;
  for (uint first = t; first < end; first += IN_FLIGHT * THREADS) {
    uint tokens[IN_FLIGHT];
    float values[IN_FLIGHT];
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const uint at = first + i * THREADS;
      tokens[i] = at < end ? listed_runs[at / RUN] * RUN + at % RUN : vocab_size;
      values[i] = logits.at[row * vocab_size + min(tokens[i], vocab_size - 1)];
    }
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      if (tokens[i] >= vocab_size || values[i] < threshold) continue;
      const uint place = take_place(count);
      if (place < CAPACITY) top_k_records.at[record + 2 + place] = uvec2(tokens[i], floatBitsToUint(values[i]));
    }
  }
  barrier();
  if (t == 0) {
    top_k_records.at[record] = uvec2(max(count, run_count), floatBitsToUint(threshold));
    top_k_records.at[record + 1] = floatBitsToUint(groups[0]);
  }
}
