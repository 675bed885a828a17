// The layout of 1-bit and 2-bit weights on the GPU, into which engine/vulkan/matrix.cpp repacks them. A code c stands
// for (2c - 1) * scale with 1 bit, and for (c - 1) * scale with 2 bits.
//
// A unit is 16 bytes of one row: 128 or 64 weights. Units lie as [row / 32][unit][row % 32], so that threads with
// neighbouring rows read neighbouring memory. The FP16 scales lie as [row / 32][group][row % 32].
//
// Each byte of a unit has FIELDS bit fields. Field f of the 16 bytes holds the 16 weights from column 16f on, and the
// bytes of word w hold columns 2w, 2w + 8, 2w + 1 and 2w + 9 of those. In this order, one mask of a word gives either
// four weights as bytes for an integer dot product, or two neighbouring weights as a pair of FP16 values.
layout(constant_id = BITS_ID) const uint BITS = 1;
layout(constant_id = GROUP_ID) const uint GROUP = 128;
const uint FIELDS = 8 / BITS;
const uint UNIT_COLUMNS = 16 * FIELDS;
const uint UNITS = COLUMNS / UNIT_COLUMNS;

// The word of a unit, and the byte of that word, that hold column c of a field's 16.
uint word_of(uint c) { return c % 8 / 2; }
uint byte_of(uint c) { return c % 2 * 2 + c / 8; }

// A band is 32 rows. A workgroup's last rows may lie past the matrix, and then read its last band again.
uint band_of(uint row) { return TILE == 32 ? row / 32 : min(row / 32, (rows - 1) / 32); }
uint unit_index(uint row, uint unit) { return (band_of(row) * UNITS + unit) * 32 + row % 32; }
uint scale_index(uint row, uint unit) {
  return (band_of(row) * (COLUMNS / GROUP) + unit * UNIT_COLUMNS / GROUP) * 16 + row % 32 / 2;
}
// Returns two FP16 scales: that of an even row in the low bits, and that of the next row in the high bits.
uint scale_pair(uint row, uint unit) { return scales.at[scale_index(row, unit)]; }
