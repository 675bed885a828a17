// Writes a workgroup's results as an operand (see operand.glsl). The including shader defines STAGED, the largest
// number of values that it writes at once.
//
// FP32 values go straight to memory. The packed forms need a whole group of 32 values, which come from different
// threads. So write_value() and write_quad() stage them in shared memory, and after a barrier pack_group() converts
// each group.

// A spare float after each 32 puts the threads that pack neighbouring groups on different banks.
shared float staged[STAGED + STAGED / 32];
uint staged_index(uint local) { return local + local / 32; }

void write_value(Operand operand, uint local, uint index, float value) {
  if (WRITES_VALUES) operand.values.at[index] = value;
  if (PACKS) staged[staged_index(local)] = value;
}

void stage_quad(uint local, vec4 quad) {
  [[unroll]] for (uint i = 0; i < 4; ++i)
    staged[staged_index(local) + i] = quad[i];
}

vec4 staged_quad(uint local) {
  const uint at = staged_index(local);
  return vec4(staged[at], staged[at + 1], staged[at + 2], staged[at + 3]);
}

void write_quad(Operand operand, uint local, uint index, vec4 quad) {
  if (WRITES_VALUES) Floats4(operand.values).at[index / 4] = quad;
  if (PACKS) stage_quad(local, quad);
}

const float ROUNDER = 12582912.0;  // 1.5 * 2^23, where neighbouring floats are 1 apart.

void write_codes(Operand operand, uint local_group, uint group) {
  vec4 quads[8];
  vec4 tops = vec4(1e-20);
  vec4 totals = vec4(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint at = 33 * local_group + i / 4 * 16 + i % 4 * 2;
    quads[i] = vec4(staged[at], staged[at + 8], staged[at + 1], staged[at + 9]);
    tops = max(tops, abs(quads[i]));
    totals += quads[i];
  }
  const float top = max(max(tops.x, tops.y), max(tops.z, tops.w));
  uint words[8];
  uvec4 sums = uvec4(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    // Adding ROUNDER rounds to an integer and leaves it in the low bits, which costs less than a conversion.
    const uvec4 bits = floatBitsToUint(fma(quads[i], vec4(127.0 / top), vec4(ROUNDER)));
    sums += bits;
    words[i] = (bits.x & BYTE_MASK) | ((bits.y & BYTE_MASK) << 8) | ((bits.z & BYTE_MASK) << 16) | (bits.w << 24);
  }
  const int sum = bitfieldExtract(int(sums.x + sums.y + sums.z + sums.w), 0, 16);
  const float total = dot(totals, vec4(1));
  const float step = isnan(total) ? total : top / 127.0;  // Codes cannot hold a NaN, so the step passes it on.
  operand.packed.at[2 * group] = uvec4(words[0], words[1], words[2], words[3]);
  operand.packed.at[2 * group + 1] = uvec4(words[4], words[5], words[6], words[7]);
  operand.steps.at[group] = vec2(step, step * float(sum));
}

void write_fragments(Operand operand, uint local_group, uint index, uint column) {
  const uint first_bit = column / 16 * FRAGMENT_BITS % 4;
  const vec2 factors = vec2(1, FRAGMENT_BITS == 1 ? 0.5 : 0.25) * (first_bit == 0 ? 1.0 : 0.25) / FP16_HEADROOM;
  vec2 totals = vec2(0);
  [[unroll]] for (uint t = 0; t < 4; ++t) {
    uvec4 pairs;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint at = 33 * local_group + 8 * i + 2 * t;
      const vec2 pair = vec2(staged[at], staged[at + 1]);
      pairs[i] = packHalf2x16(pair * factors[i / 2]);
      totals += pair;
    }
    operand.packed.at[index + t] = pairs;
  }
  // The mean of values that fit FP16 fits it too.
  const float mean = (totals.x + totals.y) / (32 * FP16_HEADROOM);
  const float high = rounded_to_fp16(mean);
  Words(operand.steps).at[index / 4] = packHalf2x16(vec2(high, 256 * (mean - high)));
}

// One thread calls this for each group of 32 values, after a barrier.
void pack_group(Operand operand, uint local_group, uint row, uint width, uint column) {
  if (WRITES_CODES) write_codes(operand, local_group, (row * width + column) / 32);
  if (WRITES_FRAGMENTS) write_fragments(operand, local_group, fragment_index(row, width, column), column);
  if (!WRITES_FP16) return;
  [[unroll]] for (uint i = 0; i < 32; i += 8) {
    const vec4 low = staged_quad(32 * local_group + i) / FP16_HEADROOM;
    const vec4 high = staged_quad(32 * local_group + i + 4) / FP16_HEADROOM;
    operand.packed.at[fp16_index(row, width, column + i)] =
        uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
  }
}
