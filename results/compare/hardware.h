#pragma once

#include "results/compare/figure.h"

namespace shohin::results {

// Returns a canonical name for a chip, without its maker, its memory size or the computer that it is in.
std::string chip_of(std::string_view hardware);

// Returns a warning, with the arithmetic, if one stream could not decode this fast at the chip's rated bandwidth.
// Otherwise returns an empty string.
std::string bandwidth_doubt(const Figure& figure);

}  // namespace shohin::results
