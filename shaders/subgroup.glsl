// For pipelines that are made with full subgroups of a known size, which is at least 8.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Over runs of `lanes` neighbours, a power of two. Each gets the same bits.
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
