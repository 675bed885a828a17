// An operand is the activations that a matmul reads, [tokens][columns]. It can be stored in several forms: FP32
// values, int8 codes with a step (a scale) for each 32, FP16, or fragments. The shader that produces the activations
// writes the forms that their readers need, which FORMS lists, so quantizing them takes no dispatch of its own.
struct Operand {
  Floats values;   // [row][column]
  Words4 packed;   // The int8 codes or the FP16 values.
  Floats2 steps;   // For each 32 codes: their step, and the step times their sum. Fragments keep their sums here.
  Floats squares;  // For each 32 values: their sum of squares before the RMS norm's weight was applied.
};

layout(constant_id = FORMS_ID) const uint FORMS = 0;
const bool WRITES_VALUES = (FORMS & FORM_VALUES) != 0;
// Codes lie as [row][column], with each 16 in the order of a weight unit's bytes (see low_bit.glsl).
const bool WRITES_CODES = (FORMS & FORM_CODES) != 0;
// FP16 values lie as [row / 16][column / 16][row % 16][column % 16], so that a cooperative matrix is contiguous.
const bool WRITES_FP16 = (FORMS & FORM_FP16) != 0;
// Fragments are FP16 values for gemv_narrow.comp, in the order of its registers: [row / 8][column / 32][row % 8][t][8],
// where the eight are columns 2t and 2t + 1, and the same pair 8, 16 and 24 columns further on. Each is divided by 2^k,
// where k is the bit at which its weight's code starts in a nibble. That costs at most three bits of range, all at the
// small end. Each 32 also have one word for their sum, at a quarter of their index: two FP16 parts, high and low, such
// that the sum is 32 high + low / 8.
const uint FRAGMENT_BITS = (FORMS & FORM_FRAGMENTS_1_BIT) != 0 ? 1 : (FORMS & FORM_FRAGMENTS_2_BIT) != 0 ? 2 : 0;
const bool WRITES_FRAGMENTS = FRAGMENT_BITS != 0;
const bool PACKS = WRITES_CODES || WRITES_FP16 || WRITES_FRAGMENTS;

// Returns the place of the 32 values from `column` on among fragments, in units of eight values.
uint fragment_index(uint row, uint width, uint column) { return row / 8 * width + column / 32 * 32 + row % 8 * 4; }

// Returns the place of an FP16 value, in units of eight values.
uint fp16_index(uint row, uint width, uint column) {
  return row / 16 * 2 * width + column / 16 * 32 + row % 16 * 2 + column / 8 % 2;
}
