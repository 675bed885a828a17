#include "text/byte_alphabet.h"

#include <array>
#include <cstdint>

#include "text/utf8.h"

namespace shohin {
namespace {

// GPT-2's byte-to-character mapping. Printable bytes keep their code point, and the other 68 are numbered from U+0100.
struct Alphabet {
  std::array<unsigned, 256> code_point_of{};
  std::array<int, 256 + 68> byte_of{};

  constexpr Alphabet() {
    byte_of.fill(-1);
    unsigned next = 256;
    for (unsigned byte = 0; byte < 256; ++byte) {
      const bool printable = (byte >= 33 && byte <= 126) || (byte >= 161 && byte != 173);
      code_point_of[byte] = printable ? byte : next++;
      byte_of[code_point_of[byte]] = static_cast<int>(byte);
    }
  }
};
constexpr Alphabet kAlphabet;

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const unsigned code_point = kAlphabet.code_point_of[static_cast<uint8_t>(byte)];
    if (code_point >= 0x80) spelling += static_cast<char>(utf8::kTwoByteLead | (code_point >> utf8::kPayloadBits));
    spelling +=
        static_cast<char>(code_point < 0x80 ? code_point : (utf8::kContinuation | (code_point & utf8::kPayloadMask)));
  }
  return spelling;
}

std::string unspell_bytes(std::string_view spelling) {
  std::string bytes;
  for (size_t i = 0; i < spelling.size(); ++i) {
    const auto lead = static_cast<uint8_t>(spelling[i]);
    const bool two_bytes = (lead & utf8::kTwoByteLeadMask) == utf8::kTwoByteLead && i + 1 < spelling.size();
    const size_t code_point = two_bytes ? (((lead & ~utf8::kTwoByteLeadMask) << utf8::kPayloadBits) |
                                           (static_cast<uint8_t>(spelling[i + 1]) & utf8::kPayloadMask))
                                        : 0;
    if (two_bytes && code_point < kAlphabet.byte_of.size() && kAlphabet.byte_of[code_point] >= 0) {
      bytes += static_cast<char>(kAlphabet.byte_of[code_point]);
      ++i;
    } else {
      bytes += spelling[i];
    }
  }
  return bytes;
}

}  // namespace shohin
