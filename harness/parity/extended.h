#pragma once

#include "harness/parity/kl_base.h"
#include "harness/subject/endpoint.h"
#include "runtime/engine.h"
#include "text/tokenizer.h"

// Comparisons that the scalar reference cannot provide: whole texts, other engines and long contexts.
namespace shohin::parity {

struct ExtendedOptions {
  bool perplexity = false;
  std::string kl_base;  // This file is written, or read if `reads_kl_base` is set.
  bool reads_kl_base = false;
  bool force = false;  // An existing base file may be replaced.
  size_t chunk = 512;
  size_t max_chunks = 0;  // 0 means all chunks.
  size_t long_context = 0;
  EndpointOptions endpoint;
  double max_kl = 0.01;
  double max_perplexity = 0;  // 0 means no limit.

  bool any() const { return perplexity || !kl_base.empty() || long_context > 0 || !endpoint.url.empty(); }
};

class ExtendedParity {
 public:
  // Reads and validates all input. A long context is compared with `base`. Every argument but `text` must outlive this.
  ExtendedParity(const Model& model, const Model& base, const EngineOptions& engine, const ExtendedOptions& options,
                 std::string_view text, Progress& progress);

  // The other server's conditions, if there is one, with the prefix `other.`.
  results::Conditions conditions() const;
  // `positions` is the number of positions to compare with a server or in a long context.
  void run(size_t positions, const std::function<void(results::Check)>& report);

 private:
  Plan plan_with(const Model& model, size_t context, bool exact = false) const;
  std::vector<results::Check> score_chunks();
  results::Check check_long_context(size_t positions);
  results::Check check_server(size_t positions);

  const Model& model_;
  const Model& base_;
  const EngineOptions& engine_;
  const ExtendedOptions& options_;
  Progress& progress_;
  Tokenizer tokenizer_;
  std::vector<Token> text_;
  std::optional<KlBaseReader> kl_base_;
  std::optional<Endpoint> endpoint_;
};

}  // namespace shohin::parity
