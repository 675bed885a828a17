#include "harness/parity/mixer_memory.h"

namespace shohin::parity {
namespace {

using reference::Memory;
using reference::Vector;

constexpr size_t kPastTaps = kConvKernelSize - 1;

// Calls visit(tap, channel, index in the engine's state) for each copy that the engine keeps of a past input.
template <class Visit>
void for_each_past_input(const DeltaNetConfig& shape, const Visit& visit) {
  const size_t size = shape.head_dim;
  for (size_t head = 0; head < shape.num_value_heads; ++head) {
    const size_t key_head = head % shape.num_key_heads;
    size_t index = head * shape.head_state_floats() + size * size;
    for (size_t tap = 0; tap < kPastTaps; ++tap) {
      for (const size_t run : {key_head, shape.num_key_heads + key_head, 2 * shape.num_key_heads + head}) {
        for (size_t i = 0; i < size; ++i) visit(tap, run * size + i, index++);
      }
    }
  }
}

reference::Rows matrices_in(const DeltaNetConfig& shape, const std::vector<float>& state) {
  reference::Rows matrices;
  for (size_t head = 0; head < shape.num_value_heads; ++head) {
    const float* first = &state[head * shape.head_state_floats()];
    matrices.emplace_back(first, first + shape.head_dim * shape.head_dim);
  }
  return matrices;
}

Memory read_kv(Engine& engine, size_t sublayer, size_t slot, size_t first_position, size_t end) {
  const size_t width = engine.model().config().attention.kv_width();
  const std::vector<float> kv = engine.read_kv(sublayer, slot, end);
  Memory memory;
  for (size_t position = first_position; position < end; ++position) {
    const float* keys = &kv[2 * position * width];
    memory.keys.emplace_back(keys, keys + width);
    memory.values.emplace_back(keys + width, keys + 2 * width);
  }
  return memory;
}

}  // namespace

Vector flatten(const reference::Rows& rows) {
  Vector all;
  for (const Vector& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

Memory read_past(Engine& engine, size_t sublayer, size_t slot, size_t length) {
  const Sublayer& described = engine.model().sublayers()[sublayer];
  if (length == 0 || !described.is_mixer()) return {};
  if (described.kind == SublayerKind::kAttention) return read_kv(engine, sublayer, slot, 0, length);
  const DeltaNetConfig& shape = engine.model().config().deltanet;
  const std::vector<float> state = engine.read_recurrent_state(sublayer, slot);
  Memory memory{reference::Rows(kPastTaps, Vector(shape.channels())), matrices_in(shape, state)};
  for_each_past_input(
      shape, [&](size_t tap, size_t channel, size_t index) { memory.convolution[tap][channel] = state[index]; });
  return memory;
}

Parts written_by_engine(Engine& engine, size_t sublayer, size_t slot, size_t first_position, size_t count) {
  const Config& config = engine.model().config();
  const Sublayer& described = engine.model().sublayers()[sublayer];
  if (!described.is_mixer()) return {};
  if (described.kind == SublayerKind::kAttention) {
    return written_by_reference(config, read_kv(engine, sublayer, slot, first_position, first_position + count));
  }
  const std::vector<float> state = engine.read_recurrent_state(sublayer, slot);
  Vector history;
  for_each_past_input(config.deltanet, [&](size_t, size_t, size_t index) { history.push_back(state[index]); });
  return {{"state", flatten(matrices_in(config.deltanet, state))}, {"history", history}};
}

Parts written_by_reference(const Config& config, const Memory& written) {
  if (!written.keys.empty()) return {{"keys", flatten(written.keys)}, {"values", flatten(written.values)}};
  if (written.matrices.empty()) return {};
  Vector history;
  for_each_past_input(config.deltanet, [&](size_t tap, size_t channel, size_t) {
    history.push_back(written.convolution[tap][channel]);
  });
  return {{"state", flatten(written.matrices)}, {"history", history}};
}

}  // namespace shohin::parity
