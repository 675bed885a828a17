#pragma once

#include <string>
#include <string_view>

// Byte-level vocabularies spell each byte as a printable character.
namespace shohin {

std::string spell_bytes(std::string_view bytes);
// A character outside the alphabet stands for itself.
std::string unspell_bytes(std::string_view spelling);

}  // namespace shohin
