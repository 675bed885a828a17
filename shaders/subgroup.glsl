// Sums and maxima across neighbouring threads of a subgroup, by butterfly shuffles that need no shared memory and no
// barrier. The pipeline must be created with full subgroups of a known size, which is at least 8.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Reduces each run of `lanes` threads, which is a power of two. Every thread of a run gets exactly the same result.
float sum_over(uint lanes, float value) {
  [[unroll]] for (uint stride = 1; stride < lanes; stride *= 2)
    value += subgroupShuffleXor(value, stride);
  return value;
}

float max_over(uint lanes, float value) {
  [[unroll]] for (uint stride = 1; stride < lanes; stride *= 2)
    value = max(value, subgroupShuffleXor(value, stride));
  return value;
}
