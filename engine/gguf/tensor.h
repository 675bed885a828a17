#pragma once

#include <string_view>
#include <vector>

#include "gguf/cursor.h"
#include "gguf/types.h"

namespace shohin::gguf {

struct Tensor {
  std::string_view name;
  std::vector<size_t> shape;  // The contiguous dimension comes first, as in ggml.
  Type type = Type::kF32;
  size_t offset = 0;  // Relative to the start of the file's data section.
  Bytes data;

  size_t weights() const;
  size_t columns() const { return shape.front(); }
  size_t rows() const { return weights() / columns(); }
  size_t row_bytes() const { return encoded_bytes(type, columns()); }
  const uint8_t* row(size_t index) const { return data.data() + index * row_bytes(); }
};

// Reads one entry of the tensor table. Its `data` stays empty until locate_tensors() is called.
Tensor read_tensor(Cursor& cursor);

// Determines the layout of type 42, checks that the tensors lie inside `file` without overlapping, and sets their
// `data`.
void locate_tensors(std::vector<Tensor>& tensors, Bytes file, size_t data_start, size_t alignment);

}  // namespace shohin::gguf
