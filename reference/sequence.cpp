#include "reference/sequence.h"

#include <numeric>

namespace shohin::reference {

Vector Sequence::append(std::span<const int32_t> tokens) {
  Trial trial;
  for (const int32_t token : tokens) trial.input.push_back(model_.embed(token));
  std::vector<size_t> all(tokens.size());
  std::iota(all.begin(), all.end(), 0);
  for (size_t sublayer = 0; sublayer < model_.head_sublayer(); ++sublayer) {
    Memory& memory = memories_[sublayer];
    model_.run_sublayer(sublayer, memory, all, {&trial, 1});
    for (const size_t t : all) {
      for (size_t i = 0; i < trial.input[t].size(); ++i) trial.input[t][i] += trial.output[t].at(i);
    }
    memory.convolution = trial.written.convolution;
    memory.matrices = trial.written.matrices;
    memory.keys.insert(memory.keys.end(), trial.written.keys.begin(), trial.written.keys.end());
    memory.values.insert(memory.values.end(), trial.written.values.begin(), trial.written.values.end());
  }
  model_.run_sublayer(model_.head_sublayer(), {}, std::span(all).last(1), {&trial, 1});
  return trial.output.front();
}

}  // namespace shohin::reference
