#include "reference/model.h"

#include <numeric>

#include "reference/linear.h"
#include "reference/sublayer.h"

namespace shohin::reference {
namespace {

// The SwiGLU feed-forward network: output = W_down (silu(W_gate u) * (W_up u)), where u = RMSNorm(residual).
Rows feed_forward(const Sublayer& sublayer) {
  const char* norm = sublayer.h.architecture == "qwen35" ? "post_attention_norm.weight" : "ffn_norm.weight";
  const Rows u = sublayer.only_wanted(sublayer.normed_input(norm));  // [tokens][hidden_size]
  const Rows gate = sublayer.matmul("ffn_gate.weight", u);           // [tokens][intermediate_size]
  Rows hidden = sublayer.matmul("ffn_up.weight", u);                 // [tokens][intermediate_size]
  for (size_t t = 0; t < hidden.size(); ++t) {
    for (size_t i = 0; i < hidden[t].size(); ++i) hidden[t][i] *= silu(gate[t].at(i));
  }
  return sublayer.matmul("ffn_down.weight", hidden);  // [tokens][hidden_size]
}

// The LM head: logits = W RMSNorm(residual), shaped [tokens][vocab_size]. With tied weights, W is the embedding table.
Rows head(const Sublayer& sublayer) {
  const bool tied = sublayer.file.find_tensor("output.weight") == nullptr;
  return sublayer.matmul(tied ? "token_embd.weight" : "output.weight",
                         sublayer.only_wanted(sublayer.normed_input("output_norm.weight")));
}

}  // namespace

Model::Model(const gguf::File& file, size_t threads) : file_(file), h_(file), threads_(threads) {}

Vector Model::embed(int32_t token) const {
  const gguf::Tensor& table = file_.tensor("token_embd.weight");
  if (token < 0 || static_cast<size_t>(token) >= table.rows()) {
    fail("token {} is outside the vocabulary of {}", token, table.rows());
  }
  Vector row;
  dequantize_row(table, static_cast<size_t>(token), row);
  // A rotated row is stored as H(signs * e). H is its own inverse, so e = signs * H(row).
  return h_.rotated_embedding ? times_signs(hadamard(row, h_.hadamard_block), h_) : row;
}

void Model::run_sublayer(size_t sublayer, const Memory& past, std::span<const size_t> wanted,
                         std::span<Trial> trials) const {
  const size_t layer = sublayer / 2;
  const std::string prefix = sublayer == head_sublayer() ? "" : "blk." + std::to_string(layer) + ".";
  const Sublayer work{file_, h_, threads_, prefix, past, wanted, trials};
  for (Trial& trial : trials) {
    trial.output.clear();
    trial.written = {};
  }
  Rows outputs;
  if (sublayer == head_sublayer()) {
    outputs = head(work);
  } else if (sublayer % 2 == 1) {
    outputs = feed_forward(work);
  } else {
    outputs = h_.is_deltanet.at(layer) ? deltanet(work) : attention(work);
  }
  for (size_t i = 0; i < outputs.size(); ++i) trials[i / wanted.size()].output.push_back(std::move(outputs[i]));
}

void Model::forward(std::span<const int32_t> tokens, std::span<Trial> trials,
                    const AfterSublayer& after_sublayer) const {
  Rows embedded;
  for (const int32_t token : tokens) embedded.push_back(embed(token));
  for (Trial& trial : trials) trial.input = embedded;
  std::vector<size_t> all(tokens.size());
  std::iota(all.begin(), all.end(), 0);

  // residual = residual + sublayer(residual), for each sublayer before the LM head.
  for (size_t sublayer = 0; sublayer <= head_sublayer(); ++sublayer) {
    run_sublayer(sublayer, {}, all, trials);
    if (after_sublayer) after_sublayer(sublayer, trials);
    if (sublayer == head_sublayer()) break;
    for (Trial& trial : trials) {
      for (const size_t t : all) {
        for (size_t i = 0; i < trial.input[t].size(); ++i) trial.input[t][i] += trial.output[t].at(i);
      }
    }
  }
}

Rows Model::logits(std::span<const int32_t> tokens, const AfterSublayer& after_sublayer) const {
  Trial trial;
  forward(tokens, {&trial, 1}, after_sublayer);
  return std::move(trial.output);
}

}  // namespace shohin::reference
