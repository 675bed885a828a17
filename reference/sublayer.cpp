#include "reference/sublayer.h"

#include "reference/linear.h"

namespace shohin::reference {

Vector slice(const Vector& x, size_t first, size_t count) {
  Vector part(count);
  for (size_t i = 0; i < count; ++i) part[i] = x.at(first + i);
  return part;
}

Vector times_signs(Vector x, const Hyperparameters& h) {
  if (h.signs.empty()) return x;
  const Vector& signs = h.signs.at(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] *= signs[i];
  return x;
}

Vector Sublayer::weights(const std::string& name) const { return decode_tensor(file.tensor(prefix + name)); }

Vector Sublayer::rms(Vector x, const Vector& weight) const {
  double squares = 0;
  for (const double value : x) squares += value * value;
  const double root = std::sqrt(squares / static_cast<double>(x.size()) + h.rms_norm_eps);
  for (size_t i = 0; i < x.size(); ++i) x[i] = weight.at(i) * x[i] / root;
  return x;
}

Rows Sublayer::normed_input(const std::string& norm) const {
  const Vector weight = weights(norm);
  Rows rows;
  for (const Trial& trial : trials) {
    for (const Vector& x : trial.input) rows.push_back(rms(x, weight));
  }
  return rows;
}

Rows Sublayer::only_wanted(const Rows& rows) const {
  Rows kept;
  for (size_t trial = 0; trial < trials.size(); ++trial) {
    for (const size_t token : wanted) kept.push_back(rows.at(trial * tokens() + token));
  }
  return kept;
}

Rows Sublayer::matmul(const std::string& name, Rows x) const {
  for (size_t i = 0; i < x.size(); ++i) {
    if (is_rotated(name)) x[i] = hadamard(times_signs(x[i], h), h.hadamard_block);
    const Trial& trial = trials[i * trials.size() / x.size()];
    if (trial.rounding_group != 0) x[i] = round_to_bits(x[i], 8, trial.rounding_group, trial.dither);
  }
  return multiply(file.tensor(prefix + name), x, threads, [this](Bytes part) { file.release(part); });
}

}  // namespace shohin::reference
