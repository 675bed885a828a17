#pragma once

#include <string>
#include <string_view>

// A byte-level BPE vocabulary writes each byte as a printable character. These functions convert in both directions.
namespace shohin {

std::string spell_bytes(std::string_view bytes);
// A character outside that alphabet is copied unchanged.
std::string unspell_bytes(std::string_view spelling);

}  // namespace shohin
