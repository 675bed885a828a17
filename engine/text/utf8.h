#pragma once

#include <cstdint>

// The bit patterns of UTF-8. A two-byte character is 110xxxxx 10xxxxxx, and every byte that continues a character has
// the form 10xxxxxx.
namespace shohin::utf8 {

constexpr unsigned kTwoByteLead = 0b1100'0000;
constexpr unsigned kTwoByteLeadMask = 0b1110'0000;
constexpr unsigned kContinuation = 0b1000'0000;
constexpr unsigned kPayloadMask = 0b0011'1111;
constexpr unsigned kPayloadBits = 6;

constexpr bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & ~kPayloadMask) == kContinuation; }

}  // namespace shohin::utf8
