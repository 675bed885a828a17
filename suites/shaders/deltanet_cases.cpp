// The DeltaNet shaders against loops in double precision. reference/ has this op only as part of a whole sublayer.
#include "suites/shaders/cases.h"
#include "suites/shaders/operand.h"
#include "suites/shaders/test_batch.h"
#include "vulkan/mixer_dispatches.h"

namespace shohin::shader_test {
namespace {

struct DeltaNetCase {
  std::string name;
  DeltaNetConfig shape;
  bool groups_heads;
  size_t forms;
  std::vector<TestSequence> sequences;
};

class DeltaNetRun {
 public:
  DeltaNetRun(Rig& rig, const DeltaNetCase& c)
      : rig_(rig),
        case_(c),
        shape_(c.shape),
        dim_(shape_.head_dim),
        heads_(shape_.num_value_heads),
        projected_width_(shape_.channels() + shape_.width() + 2 * heads_),
        scanned_width_(shape_.channels() + 2 * heads_),
        batch_(c.sequences),
        projected_(rig.random_floats(batch_.bucket() * projected_width_)),
        taps_(rig.random_floats(kConvKernelSize * shape_.channels(), 0.5F)),
        decay_bias_(rig.random_floats(heads_, 2, -1)),
        norm_(rig.random_floats(dim_, 0.2F, 1)),
        states_(rig.random_floats(batch_.cache_config.slots * heads_ * shape_.head_state_floats(), 0.3F)) {
    // The first head forgets within a token or two, which makes the scan rescale its state, and the last hardly at all.
    for (size_t head = 0; head < heads_; ++head)
      decay_rate_.push_back(-8 * std::pow(0.1F, static_cast<float>(head % 4)));
    decay_bias_[0] = 1;
    for (const Segment& segment : batch_.batch.segments) {
      for (size_t head = 0; head < heads_; ++head) {
        // A new sequence must not read its slot. Heads that share q and k keep equal copies of their past inputs.
        if (segment.first_position == 0)
          std::fill_n(&states_[state_at(segment, head)], shape_.head_state_floats(), NAN);
        for (size_t i = 0; head >= shape_.num_key_heads && i < 2 * kPastInputs; ++i) {
          std::copy_n(&states_[history_at(segment, head % shape_.num_key_heads, i % 2, i / 2)], dim_,
                      &states_[history_at(segment, head, i % 2, i / 2)]);
        }
      }
    }
  }

  void run() {
    const Config config{.rms_norm_eps = kEpsilon, .deltanet = shape_};
    vulkan::KvPages no_pages(rig_.device(), 0, 0);
    const vulkan::Workspace workspace{.batch = batch_.upload(rig_, config, {}, no_pages),
                                      .projected = rig_.input(projected_),
                                      .mixer_scratch = rig_.output(batch_.bucket() * scanned_width_ * sizeof(float))};
    const Sublayer host{.groups_heads = case_.groups_heads};
    const vulkan::DeviceSublayer sublayer{.sublayer = &host,
                                          .convolution = rig_.input(taps_),
                                          .decay_rate = rig_.input(decay_rate_),
                                          .decay_bias = rig_.input(decay_bias_),
                                          .head_norm = rig_.input(norm_),
                                          .state_slots = rig_.input(states_)};
    const vulkan::OperandBuffers operand = output_operand(rig_, batch_.bucket(), shape_.width());
    const Call steps = deltanet_dispatches({config, batch_.cache_config, rig_.features(), workspace}, sublayer,
                                           batch_.bucket(), {operand, case_.forms});

    std::vector<Expected> scanned;
    std::vector<Expected> states = exactly(states_);
    for (const Dispatch& step : steps) {
      const size_t bytes = batch_.batch.num_tokens * projected_width_ * sizeof(float) +
                           step.work.bytes_per_sequence * batch_.batch.segments.size();
      if (!rig_.run({step}, bytes)) continue;
      const std::string_view shader = step.kernel.shader;
      const bool fused = shader == "deltanet";
      if (fused || shader == "deltanet_inputs") scanned = expected_inputs();
      if (fused || shader == "deltanet_scan") scan(scanned, states);
      if (fused || shader == "deltanet_outputs")
        expect_operand(rig_, shader, operand, case_.forms, expected_outputs(scanned), shape_.width());
      expect_within(fmt::format("{}, state", shader), rig_.read(sublayer.state_slots), states,
                    shape_.head_state_floats());
      if (fused) continue;
      // The next shader is judged on the input that it really gets.
      const std::vector<float> actual = rig_.read(workspace.mixer_scratch);
      expect_within(shader, actual, scanned, scanned_width_);
      scanned = exactly(actual);
    }
  }

 private:
  static constexpr size_t kPastInputs = kConvKernelSize - 1;
  static constexpr size_t kQuery = 0;
  static constexpr size_t kKey = 1;
  static constexpr size_t kValue = 2;

  size_t state_at(const Segment& segment, size_t head) const {
    return (segment.slot * heads_ + head) * shape_.head_state_floats();
  }
  size_t history_at(const Segment& segment, size_t head, size_t part, size_t tap) const {
    return state_at(segment, head) + (dim_ + 3 * tap + part) * dim_;
  }
  size_t channel_of(size_t part, size_t head) const {
    return (part * shape_.num_key_heads + (part == kValue ? head : head % shape_.num_key_heads)) * dim_;
  }

  // The convolution's input at `time`, counted from the oldest one that the state holds.
  float input_at(const Segment& segment, size_t time, size_t head, size_t part, size_t i) const {
    if (time >= kPastInputs)
      return projected_[(segment.first_row + time - kPastInputs) * projected_width_ + channel_of(part, head) + i];
    return segment.first_position == 0 ? 0 : states_[history_at(segment, head, part, time) + i];
  }

  // decay = exp(rate * softplus(alpha + bias)). The slope of softplus is below 1. Vulkan allows log() an absolute error
  // of 2^-21 near 1, which is 5e-6 of the smallest result that the shader takes from it.
  Expected decay_of(float alpha, size_t head) const {
    const Expected x = Expected{alpha} + Expected{decay_bias_[head]};
    const double softplus = std::log1p(std::exp(x.value));
    const Expected exponent =
        Expected{decay_rate_[head]} * Expected{softplus, x.bound + softplus * (exp_error(x.value) + 6e-6)};
    return {std::exp(exponent.value), std::exp(exponent.value) * (exponent.bound + exp_error(exponent.value))};
  }

  // For each token: q, k and v after the convolution and the L2 norms, then each head's decay and beta.
  std::vector<Expected> expected_inputs() const {
    std::vector<Expected> scanned(batch_.bucket() * scanned_width_, kUntouched);
    for (const Segment& segment : batch_.batch.segments) {
      for (size_t item = 0; item < segment.num_tokens * heads_; ++item) {
        const size_t t = item / heads_;
        const size_t head = item % heads_;
        Expected* row = &scanned[(segment.first_row + t) * scanned_width_];
        for (const size_t part : {kQuery, kKey, kValue}) {
          const std::span<Expected> x(row + channel_of(part, head), dim_);
          for (size_t i = 0; i < dim_; ++i) {
            Expected sum;
            for (size_t tap = 0; tap < kConvKernelSize; ++tap)
              sum = sum + Expected{taps_[tap * shape_.channels() + channel_of(part, head) + i]} *
                              Expected{input_at(segment, t + tap, head, part, i)};
            x[i] = silu(sum);
          }
          const Expected factor = norm_factor(x, 1, kEpsilon) * Expected{part == kQuery ? 1 / std::sqrt(dim_) : 1};
          for (size_t i = 0; part != kValue && i < dim_; ++i) x[i] = x[i] * factor;
        }
        const float* gates = &projected_[(segment.first_row + t + 1) * projected_width_ - 2 * heads_];
        row[shape_.channels() + 2 * head] = decay_of(gates[head], head);
        row[shape_.channels() + 2 * head + 1] = sigmoid(Expected{gates[heads_ + head]});
      }
    }
    return scanned;
  }

  // S = decay S + beta k (v - decay S^T k)^T, and v is replaced by S^T q.
  //
  // Since |k| <= 1, this update never enlarges an earlier error. So each token adds an independent one: that of its
  // gates, and of the sums in the two norms and the two dot products, relative to the largest element of the state.
  // |q| is 1 / sqrt(head_dim), which scales the state's error into the result's.
  void scan_head(const Segment& segment, size_t head, std::vector<Expected>& scanned, Expected* state) const {
    std::vector<double> s(dim_ * dim_);
    for (size_t i = 0; segment.first_position > 0 && i < s.size(); ++i) s[i] = state[i].value;
    double error_squares = 0;
    double largest = 0;
    for (size_t t = 0; t < segment.num_tokens; ++t) {
      Expected* row = &scanned[(segment.first_row + t) * scanned_width_];
      const Expected* q = row + channel_of(kQuery, head);
      const Expected* k = row + channel_of(kKey, head);
      Expected* v = row + channel_of(kValue, head);
      const Expected decay = row[shape_.channels() + 2 * head];
      const Expected beta = row[shape_.channels() + 2 * head + 1];
      for (size_t b = 0; b < dim_; ++b) {
        double recalled = 0;
        for (size_t a = 0; a < dim_; ++a) recalled += decay.value * s[a * dim_ + b] * k[a].value;
        double result = 0;
        for (size_t a = 0; a < dim_; ++a) {
          double& element = s[a * dim_ + b];
          element = decay.value * element + beta.value * k[a].value * (v[b].value - recalled);
          result += element * q[a].value;
          largest = std::max(largest, std::abs(element));
        }
        v[b].value = result;
      }
      error_squares += std::pow(largest * (4 * sum_error(dim_) + decay.bound + beta.bound), 2);
      for (size_t b = 0; b < dim_; ++b) v[b].bound = std::sqrt(error_squares / static_cast<double>(dim_));
    }
    for (size_t i = 0; i < s.size(); ++i) state[i] = {s[i], std::sqrt(error_squares)};
  }

  void scan(std::vector<Expected>& scanned, std::vector<Expected>& states) const {
    for (const Segment& segment : batch_.batch.segments) {
      for (size_t head = 0; head < heads_; ++head) {
        scan_head(segment, head, scanned, &states[state_at(segment, head)]);
        for (size_t tap = 0; tap < kPastInputs; ++tap) {
          for (const size_t part : {kQuery, kKey, kValue}) {
            for (size_t i = 0; i < dim_; ++i)
              states[history_at(segment, head, part, tap) + i] = {
                  input_at(segment, segment.num_tokens + tap, head, part, i)};
          }
        }
      }
    }
  }

  // rms_norm(result) * silu(z), for each head.
  std::vector<Expected> expected_outputs(const std::vector<Expected>& scanned) const {
    std::vector<Expected> outputs(batch_.bucket() * shape_.width(), kUntouched);
    const size_t key_heads = shape_.num_key_heads;
    for (size_t row = 0; row < batch_.batch.num_tokens; ++row) {
      for (size_t head = 0; head < heads_; ++head) {
        const auto result = std::span(scanned).subspan(row * scanned_width_ + channel_of(kValue, head), dim_);
        const Expected factor = norm_factor(result, dim_, kEpsilon);
        const float* z = &projected_[row * projected_width_ + shape_.channels() + head * dim_];
        const size_t place = case_.groups_heads ? head % key_heads * (heads_ / key_heads) + head / key_heads : head;
        for (size_t i = 0; i < dim_; ++i)
          outputs[row * shape_.width() + place * dim_ + i] =
              result[i] * factor * Expected{norm_[i]} * silu(Expected{z[i]});
      }
    }
    return outputs;
  }

  Rig& rig_;
  const DeltaNetCase& case_;
  const DeltaNetConfig& shape_;
  size_t dim_;
  size_t heads_;
  size_t projected_width_;
  size_t scanned_width_;
  TestBatch batch_;
  std::vector<float> projected_;
  std::vector<float> taps_;
  std::vector<float> decay_rate_;
  std::vector<float> decay_bias_;
  std::vector<float> norm_;
  std::vector<float> states_;
};

std::vector<DeltaNetCase> deltanet_shapes(Selection selection) {
  using vulkan::kCodesForm, vulkan::kFp16Form, vulkan::kValuesForm;
  if (selection == Selection::kTiming) {
    const DeltaNetConfig shape{128, 16, 48};
    return {{"27b_1_tokens", shape, false, kCodesForm, {{100, 1}}},
            {"27b_8_tokens", shape, false, kFp16Form, {{100, 8}}},
            {"27b_16_sequences", shape, false, kFp16Form, std::vector<TestSequence>(16, {100, 1})},
            {"27b_512_tokens", shape, false, kFp16Form, {{100, 512}}}};
  }
  // New and continued sequences, some shorter than the convolution and none a whole number of the scan's chunks.
  const std::vector<TestSequence> small = {{9, 1}, {0, 2}, {70, 4}};
  const std::vector<TestSequence> large = {{5, 27}, {0, 13}, {40, 1}, {0, 2}, {3, 2}};
  std::vector<DeltaNetCase> shapes = {{"small", {128, 2, 4}, true, kValuesForm | kCodesForm, small},
                                      {"odd_heads", {32, 1, 3}, false, kFp16Form, large},
                                      {"large", {128, 2, 6}, true, kValuesForm | kFp16Form, large},
                                      {"large_narrow", {32, 2, 2}, false, kValuesForm | kCodesForm, large}};
  for (size_t dim = 32; selection == Selection::kFull && dim <= kMaxDeltaNetHeadDim; dim += 32) {
    shapes.push_back({fmt::format("small_head_dim_{}", dim), {dim, 2, 6}, false, kValuesForm, small});
    shapes.push_back({fmt::format("large_head_dim_{}", dim), {dim, 3, 18}, false, kValuesForm, large});
  }
  return shapes;
}

}  // namespace

Cases deltanet_cases(const Rig& rig, Selection selection) {
  // The shaders that use subgroups are the same in both tiers above the portable one.
  const Tier tier = rig.target().tier;
  if (tier == Tier::kMatrix && rig.target().device.integer_dot) return {};
  Cases cases;
  for (const DeltaNetCase& c : deltanet_shapes(selection)) {
    const bool scans = TestBatch(c.sequences).bucket() >= vulkan::kLargeBatch && c.shape.num_value_heads % 2 == 0;
    if (tier == Tier::kPortable || scans)
      cases.push_back({"deltanet_" + c.name, [c](Rig& own) { DeltaNetRun(own, c).run(); }});
  }
  return cases;
}

}  // namespace shohin::shader_test
