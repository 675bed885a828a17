#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "gguf/file.h"

namespace shohin {

// The Hadamard rotation of Bonsai 2. The weights were rotated before they were quantized, so a rotated matrix must be
// multiplied by H(signs * x) instead of x, where H is the normalized Walsh-Hadamard transform of each block.
struct Hadamard {
  int64_t version = 0;  // 0 in a file that is not rotated.
  size_t block_size = 0;
  bool groups_value_heads = false;  // If set, a rotated ssm_out expects the value heads grouped by key head.
  // The names of the rotated matrices. A tied LM head is listed as token_embd.weight.
  std::set<std::string_view> matrices;
  bool embedding = false;  // If set, embedding rows are stored rotated, and signs * H(row) restores them.
  std::map<size_t, std::vector<float>> signs;  // The sign vector for each input width.
};

// Checks every rule of the format, because a wrong rotation would cause no later error and would only corrupt the
// output.
Hadamard read_hadamard(const gguf::File& file);

}  // namespace shohin
