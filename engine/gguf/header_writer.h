#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "gguf/types.h"

namespace shohin::gguf {

struct TensorSpec {
  std::string name;
  std::vector<size_t> shape;
  Type type = Type::kF32;

  size_t weights() const;
  size_t bytes() const { return encoded_bytes(type, weights()); }
  size_t padded_bytes() const;
};

// The header of a GGUF file that is being written. The tensors' data must follow it in order, each at its padded size.
struct Header {
  using Entry =
      std::variant<uint32_t, int32_t, float, bool, std::string, std::vector<int32_t>, std::vector<std::string>>;

  std::map<std::string, Entry> values;
  std::vector<TensorSpec> tensors;

  // Returns a version 3 header, padded up to the start of the data.
  std::vector<uint8_t> serialize() const;
  size_t data_bytes() const;
};

}  // namespace shohin::gguf
