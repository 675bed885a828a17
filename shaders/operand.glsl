// The input of a matrix product. Whichever kernel produces it writes it, in the forms that its readers take.
struct Operand {
  Floats values;   // [row][column]
  Words4 packed;   // Codes or halves.
  Floats2 steps;   // For each 32 codes: their step, and the step times their sum.
  Floats squares;  // For each 32, the sum of squares before the norm's weight. The product divides by their root mean.
};

layout(constant_id = FORMS_ID) const uint FORMS = 0;
const bool WRITES_VALUES = (FORMS & FORM_VALUES) != 0;
// Signed bytes, as [row][column], with each 16 in the order of a unit's bytes (low_bit.glsl).
const bool WRITES_CODES = (FORMS & FORM_CODES) != 0;
// As [row / 16][column / 16][row % 16][column % 16], so that a cooperative matrix lies in one piece.
const bool WRITES_FP16 = (FORMS & FORM_FP16) != 0;
const bool PACKS = WRITES_CODES || WRITES_FP16;

// In runs of eight halves.
uint fp16_index(uint row, uint width, uint column) {
  return row / 16 * 2 * width + column / 16 * 32 + row % 16 * 2 + column / 8 % 2;
}
