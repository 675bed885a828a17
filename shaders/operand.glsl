// The input of a matrix product, written by whichever kernel produces it, so that it costs no dispatch of its own.
// The including shader defines STAGED, the most values that a workgroup writes at once.
struct Operand {
  Floats values;   // [row][column]
  Words4 codes;    // The same as signed bytes, under one step for each 32.
  Floats2 steps;   // For each 32: the step, and the step times the sum of the codes.
  Floats squares;  // For each 32, the sum of squares before the norm's weight. The product divides by their root mean.
};

layout(constant_id = 1) const uint FORMS = 0;
const bool WRITES_VALUES = (FORMS & 1) != 0;
const bool WRITES_CODES = (FORMS & 2) != 0;

// A spare float after each 32 puts the threads that round neighbouring groups on different banks.
shared float staged[STAGED + STAGED / 32];
uint staged_index(uint local) { return local + local / 32; }

void write_value(Operand operand, uint local, uint index, float value) {
  if (WRITES_VALUES) operand.values.at[index] = value;
  if (WRITES_CODES) staged[staged_index(local)] = value;
}

// One thread for each group of 32, after a barrier.
void write_codes(Operand operand, uint local_group, uint group) {
  if (!WRITES_CODES) return;
  vec4 quads[8];
  vec4 tops = vec4(1e-20);
  vec4 totals = vec4(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint at = 33 * local_group + 4 * i;
    quads[i] = vec4(staged[at], staged[at + 1], staged[at + 2], staged[at + 3]);
    tops = max(tops, abs(quads[i]));
    totals += quads[i];
  }
  const float top = max(max(tops.x, tops.y), max(tops.z, tops.w));
  uint words[8];
  uvec4 sums = uvec4(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    // The addition rounds to an integer and leaves it in the low bits, at less cost than a conversion.
    const uvec4 bits = floatBitsToUint(fma(quads[i], vec4(127.0 / top), vec4(12582912.0)));
    sums += bits;
    words[i] = (bits.x & 255) | (bits.y & 255) << 8 | (bits.z & 255) << 16 | bits.w << 24;
  }
  const int sum = bitfieldExtract(int(sums.x + sums.y + sums.z + sums.w), 0, 16);
  const float total = dot(totals, vec4(1));
  const float step = isnan(total) ? total : top / 127.0;  // Bytes cannot carry a NaN on.
  operand.codes.at[2 * group] = uvec4(words[0], words[1], words[2], words[3]);
  operand.codes.at[2 * group + 1] = uvec4(words[4], words[5], words[6], words[7]);
  operand.steps.at[group] = vec2(step, step * float(sum));
}
