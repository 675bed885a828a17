#pragma once

#include "reference/weights.h"
#include "results/run.h"

namespace shohin::parity {

reference::Vector log_probabilities(reference::Vector logits);
// Both vectors hold log-probabilities. Terms whose base is at or below `floor` are left out.
double kl_divergence(const reference::Vector& base, const reference::Vector& other, double floor = -1e300);
// The KL divergence when only some tokens are listed. All the other tokens are treated as a single outcome.
double kl_with_remainder(reference::Vector base, reference::Vector other);

// Collects KL divergence and top-1 agreement per position, for comparisons that do not use the scalar reference.
class Divergence {
 public:
  void add(size_t position, double kl, bool same_top);
  // It fails if the mean is over the limit in any quarter of the positions, since an error may come only with depth.
  results::Check to_check(std::string name, double max_kl) const;

 private:
  std::multimap<size_t, double> kls_;
  size_t same_top_ = 0;
};

size_t best_token(const reference::Vector& logits);

}  // namespace shohin::parity
