#pragma once

namespace shohin {

// The low four bits of a byte, which hold one 4-bit code or one lookup table index.
constexpr int kNibbleMask = 0x0f;

}  // namespace shohin
