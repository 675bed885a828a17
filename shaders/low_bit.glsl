// 1-bit and 2-bit weights lie as [row / 32][unit][row % 32], where a unit is 16 bytes of one row. Scales are halves, as
// [row / 32][group][row % 32]. Field f of a unit's bytes holds the 16 weights from column 16 f on, and the bytes of its
// word w hold columns 2w, 2w + 8, 2w + 1 and 2w + 9 of those. So one mask of a word gives four weights as bytes, or two
// neighbours as halves.
layout(constant_id = BITS_ID) const uint BITS = 1;
layout(constant_id = GROUP_ID) const uint GROUP = 128;
const uint FIELDS = 8 / BITS;
const uint UNIT_COLUMNS = 16 * FIELDS;
const uint UNITS = COLUMNS / UNIT_COLUMNS;

// Where column c of a field's 16 has its code.
uint word_of(uint c) { return c % 8 / 2; }
uint byte_of(uint c) { return c % 2 * 2 + c / 8; }

// A workgroup's last rows may be past the matrix.
uint band_of(uint row) { return TILE == 32 ? row / 32 : min(row / 32, (rows - 1) / 32); }
uint unit_index(uint row, uint unit) { return (band_of(row) * UNITS + unit) * 32 + row % 32; }
// With its neighbour's, which has the other half of the word.
uint scale_pair(uint row, uint unit) {
  return scales.at[(band_of(row) * (COLUMNS / GROUP) + unit * UNIT_COLUMNS / GROUP) * 16 + row % 32 / 2];
}
