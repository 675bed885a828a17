#pragma once

#include <cstddef>
#include <vector>

#include "gguf/tensor.h"

namespace shohin::reference {

using Vector = std::vector<double>;
using Rows = std::vector<Vector>;

// Dequantizes one row of a tensor, weight by weight, as its format defines it.
void dequantize_row(const gguf::Tensor& tensor, size_t row, Vector& weights);
// Dequantizes all rows, one after another.
Vector decode_tensor(const gguf::Tensor& tensor);

}  // namespace shohin::reference
