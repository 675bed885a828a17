#include "harness/parity/sublayer_comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "results/statistics.h"

#include "reference/linear.h"

namespace shohin::parity {
namespace {

using reference::Rows;
using reference::Vector;

// Picks `count` evenly spaced indices below `among`. The offset shifts them from one sublayer to the next, so that
// every row of a kernel's tile is eventually compared.
std::vector<size_t> spread(size_t count, size_t among, size_t offset) {
  count = std::min(count, among);
  std::vector<size_t> picked;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * among / count;
    const size_t width = (i + 1) * among / count - first;
    picked.push_back(i + 1 == count && count > 2 ? among - 1 : first + (offset + i) % width);
  }
  return picked;
}

double length_of(std::span<const double> x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

}  // namespace

double relative_error(std::span<const double> actual, std::span<const double> expected) {
  double squares = 0;
  for (size_t i = 0; i < expected.size(); ++i) squares += (actual[i] - expected[i]) * (actual[i] - expected[i]);
  return squares == 0 ? 0 : std::sqrt(squares) / length_of(expected);
}

// One sequence of a scenario, with its input and state as they were before the current sublayer.
struct SublayerComparison::Sequence {
  std::string label;
  size_t slot = 0;
  size_t first_row = 0;
  size_t first_position = 0;
  std::vector<Token> tokens;

  std::vector<size_t> wanted;  // Empty if this sublayer is not compared.
  Rows input;
  reference::Memory past;

  Rows rows_of(std::span<const float> residual, size_t width) const {
    Rows rows;
    for (size_t row = first_row; row < first_row + tokens.size(); ++row) {
      rows.emplace_back(&residual[row * width], &residual[row * width] + width);
    }
    return rows;
  }
};

void SublayerComparison::run(const Scenario& scenario) {
  Engine& engine = pair_.engine;
  const Model& model = engine.model();
  const size_t head = model.head_index();
  pair_.progress.say(fmt::format("{}: {}", check_.name, scenario.name));
  std::vector<Sequence> sequences;
  std::vector<SequenceInput> inputs;
  size_t rows = 0;
  for (const auto& [slot, count] : scenario.parts) {
    const size_t position = engine.length(slot);
    const std::string label =
        scenario.parts.size() > 1 ? fmt::format("{}, slot {}", scenario.name, slot) : scenario.name;
    sequences.push_back({label, slot, rows, position, pair_.tokens(position + 37 * slot, count)});
    inputs.push_back({slot, sequences.back().tokens, spread(scenario.compared_tokens[head], count, head / 2)});
    rows += count;
  }

  const auto logits_outputs = engine.forward(inputs, [&](size_t next, std::span<const float> residual) {
    pair_.progress.tick(fmt::format("{}: {}, at {}", check_.name, scenario.name, model.sublayers()[next].name));
    for (Sequence& sequence : sequences) {
      if (next == 0) compare_embedding(sequence, residual);
      if (!sequence.wanted.empty()) compare_added(next - 1, sequence, residual);
      sequence.wanted = spread(scenario.compared_tokens[next], sequence.tokens.size(), next / 2);
      if (sequence.wanted.empty()) continue;
      sequence.input = sequence.rows_of(residual, model.config().hidden_size);
      sequence.past = read_past(engine, next, sequence.slot, sequence.first_position);
    }
  });
  for (size_t i = 0; i < sequences.size(); ++i) {
    Rows logits;
    for (const LogitsOutput& row : logits_outputs[i]) logits.emplace_back(row.logits.begin(), row.logits.end());
    if (!logits.empty()) compare_sublayer(head, sequences[i], logits, 0);
  }
}

void SublayerComparison::compare_embedding(const Sequence& sequence, std::span<const float> residual) {
  Rows expected;
  for (const Token token : sequence.tokens) expected.push_back(pair_.reference.embed(token));
  const Rows actual = sequence.rows_of(residual, expected.front().size());
  record(0, "embedding", sequence, "output", relative_error(flatten(actual), flatten(expected)), kExactLimit);
}

void SublayerComparison::compare_added(size_t sublayer, const Sequence& sequence, std::span<const float> residual) {
  const Rows after = sequence.rows_of(residual, sequence.input.front().size());
  Rows added;
  Rows stream;
  for (const size_t token : sequence.wanted) {
    stream.push_back(after[token]);
    Vector& row = added.emplace_back(after[token]);
    for (size_t i = 0; i < row.size(); ++i) row[i] -= sequence.input[token][i];
  }
  // A sublayer's output is recovered by subtracting two f32 residual streams, so it is only accurate to half of their
  // last bit.
  compare_sublayer(sublayer, sequence, added, 0x1p-24 * length_of(flatten(stream)));
}

std::vector<Parts> SublayerComparison::run_reference(size_t sublayer, const Sequence& sequence,
                                                     std::vector<reference::Trial> trials) const {
  // Trials with few tokens share one pass over the weights. Larger ones run one at a time, to save memory.
  const size_t together = sequence.wanted.size() < reference::kPositionsAtOnce ? trials.size() : 1;
  for (size_t first = 0; first < trials.size(); first += together) {
    const std::span<reference::Trial> group = std::span(trials).subspan(first, together);
    for (reference::Trial& trial : group) trial.input = sequence.input;
    pair_.reference.run_sublayer(sublayer, sequence.past, sequence.wanted, group);
    for (reference::Trial& trial : group) trial.input.clear();
  }
  std::vector<Parts> results;
  for (reference::Trial& trial : trials) {
    results.push_back(written_by_reference(pair_.engine.model().config(), trial.written));
    results.back().emplace_back("output", flatten(trial.output));
    trial = {};
  }
  return results;
}

double SublayerComparison::typical_rounding_error(size_t sublayer, const Sequence& sequence, size_t part,
                                                  const Vector& truth) const {
  std::vector<reference::Trial> trials(kCloseCallDraws, pair_.rounded_trial(128));
  for (size_t i = 0; i < trials.size(); ++i) trials[i].dither = (static_cast<double>(i) + 0.5) / kCloseCallDraws;
  double squares = 0;
  for (const Parts& rounded : run_reference(sublayer, sequence, std::move(trials)))
    squares += std::pow(relative_error(rounded[part].second, truth), 2);
  return std::sqrt(squares / kCloseCallDraws);
}

void SublayerComparison::compare_sublayer(size_t sublayer, const Sequence& sequence, const Rows& outputs,
                                          double output_slack) {
  Engine& engine = pair_.engine;
  const bool exact = engine.plan().cache_config.exact;
  std::vector<reference::Trial> trials(1);
  if (!exact) trials.insert(trials.end(), {pair_.rounded_trial(32), pair_.rounded_trial(128)});
  const std::vector<Parts> expected = run_reference(sublayer, sequence, std::move(trials));
  Parts actual = written_by_engine(engine, sublayer, sequence.slot, sequence.first_position, sequence.tokens.size());
  actual.emplace_back("output", flatten(outputs));
  for (size_t part = 0; part < actual.size(); ++part) {
    const Vector& truth = expected.front().at(part).second;
    const double error = relative_error(actual[part].second, truth);
    double limit = exact ? kExactLimit : kLimitFloor;
    for (const Parts& rounded : std::span(expected).subspan(1)) {
      limit = std::max(limit, kNoiseMultiple * relative_error(rounded[part].second, truth));
    }
    // A few gates dominate the error in a DeltaNet state, so both rounded trials can be far below the typical error.
    if (!exact && actual[part].first == "state" && error > limit && error < 2 * limit)
      limit = std::max(kLimitFloor, kNoiseMultiple * typical_rounding_error(sublayer, sequence, part, truth));
    if (part + 1 == actual.size() && length_of(truth) > 0) limit += output_slack / length_of(truth);
    record(sublayer + 1, engine.model().sublayers()[sublayer].name, sequence, actual[part].first, error, limit);
  }
}

void SublayerComparison::record(size_t order, std::string_view sublayer, const Sequence& sequence,
                                std::string_view part, double error, double limit) {
  check_.samples.push_back(
      {fmt::format("{}_error", part), fmt::format("{} ({})", sublayer, sequence.label), error, "relative", limit});
  sample_order_.push_back(order);
}

results::Check SublayerComparison::finish(std::string coverage) {
  const std::vector<results::Sample>& samples = check_.samples;
  // Failures first, in the order of the forward pass; then whatever came closest to its limit.
  const auto rank = [&](size_t i) {
    const double share = samples[i].value / samples[i].limit.value();
    return std::tuple(samples[i].within_limit(), samples[i].within_limit() ? 0 : sample_order_[i],
                      std::isnan(share) ? -std::numeric_limits<double>::infinity() : -share);
  };
  size_t worst = 0;
  for (size_t i = 1; i < samples.size(); ++i) worst = rank(i) < rank(worst) ? i : worst;
  const results::Sample& sample = samples.at(worst);
  const bool passed = sample.within_limit();
  check_.verdict = passed ? results::Verdict::kPass : results::Verdict::kFail;
  check_.reason = fmt::format("{}{}: {} error {:.2g}, limit {:.2g}", passed ? "closest is " : "", sample.subject,
                              sample.metric.substr(0, sample.metric.find('_')), sample.value, sample.limit.value());
  check_.coverage = std::move(coverage);
  return std::move(check_);
}

}  // namespace shohin::parity
