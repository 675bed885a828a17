// An operand is the activations that a matmul reads, [tokens][columns]. It can be stored in three forms: FP32 values,
// int8 codes with a step (a scale) for each 32, or FP16. The shader that produces the activations writes the forms that
// their readers need, which FORMS lists, so quantizing them takes no dispatch of its own.
struct Operand {
  Floats values;   // [row][column]
  Words4 packed;   // The int8 codes or the FP16 values.
  Floats2 steps;   // For each 32 codes: their step, and the step times their sum.
  Floats squares;  // For each 32 values: their sum of squares before the RMS norm's weight was applied.
};

layout(constant_id = FORMS_ID) const uint FORMS = 0;
const bool WRITES_VALUES = (FORMS & FORM_VALUES) != 0;
// Codes lie as [row][column], with each 16 in the order of a weight unit's bytes (see low_bit.glsl).
const bool WRITES_CODES = (FORMS & FORM_CODES) != 0;
// FP16 values lie as [row / 16][column / 16][row % 16][column % 16], so that a cooperative matrix is contiguous.
const bool WRITES_FP16 = (FORMS & FORM_FP16) != 0;
const bool PACKS = WRITES_CODES || WRITES_FP16;

// Returns the place of an FP16 value, in units of eight values.
uint fp16_index(uint row, uint width, uint column) {
  return row / 16 * 2 * width + column / 16 * 32 + row % 16 * 2 + column / 8 % 2;
}
