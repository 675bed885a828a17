#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "gguf/file.h"

namespace shohin {

// Bonsai 2's Hadamard rotation: a rotated matrix multiplies H(signs * x) in place of x.
struct Hadamard {
  int64_t version = 0;  // 0 in a file that is not rotated.
  size_t block_size = 0;
  bool groups_value_heads = false;             // A rotated ssm_out takes its heads in grouped order.
  std::set<std::string_view> matrices;         // Those that take a rotated input. A tied head is token_embd.weight.
  bool embedding = false;                      // Embedding rows are turned back: signs * H(row).
  std::map<size_t, std::vector<float>> signs;  // By width.
};

// A wrong rotation raises no error later and only spoils the output, so every rule of the format is checked here.
Hadamard read_hadamard(const gguf::File& file);

}  // namespace shohin
