#include "runtime/engine.h"

#include <algorithm>
#include <numeric>

#include "cpu/cpu_backend.h"

namespace shohin {
namespace {

// Selects from the device's top-k candidates if they suffice, and otherwise from the full row of logits.
LogitsOutput predict(const Backend& head, size_t row, const SequenceInput& input, size_t wanted) {
  if (const std::optional<TopK> top_k = head.top_k(row); top_k && input.targets.empty()) {
    if (std::optional<LogitsOutput> logits_output = select(*top_k, input.logits_request))
      return std::move(*logits_output);
  }
  const Logits logits = head.logits(row);
  try {
    LogitsOutput logits_output = select(logits, input.logits_request);
    if (!input.targets.empty()) logits_output.target_logit = logits.values[static_cast<size_t>(input.targets[wanted])];
    return logits_output;
  } catch (const Error&) {
    return {.failure = std::current_exception()};
  }
}

}  // namespace

Engine::Engine(const Model& model, Plan plan, SharedDevices devices)
    : model_(model),
      plan_(std::move(plan)),
      backends_(model, plan_, std::move(devices)),
      kv_cache_(model, plan_, backends_),
      state_cache_(model, plan_.cache_config, backends_),
      residual_(plan_.cache_config.max_batch_tokens * model.config().hidden_size) {}

Profile Engine::profile(const std::function<void()>& work) {
  Backend* gpu = backends_.on(Place::kGpu);
  if (gpu == nullptr) fail("a profile times the GPU's kernels, and no sublayer is on a GPU");
  return gpu->profile(work);
}

Snapshot Engine::save(size_t slot) {
  Snapshot snapshot{kv_cache_.sequence(slot)};
  if (snapshot.kv.length > 0) snapshot.state = state_cache_.save(slot);
  return snapshot;
}

// This function and the next leave the slot empty while they copy the state, so that a failed copy cannot leave KV
// pages beside a state that does not match them.
void Engine::restore(size_t slot, const Snapshot& snapshot) {
  kv_cache_.require_own(snapshot.kv);
  reset(slot);
  if (snapshot.kv.length > 0) state_cache_.restore(slot, snapshot.state);
  kv_cache_.restore(slot, snapshot.kv);
}

void Engine::fork(size_t from_slot, size_t to_slot) {
  const bool is_empty = length(from_slot) == 0;
  if (from_slot == to_slot) return;
  reset(to_slot);
  if (!is_empty) state_cache_.copy(from_slot, to_slot);
  kv_cache_.fork(from_slot, to_slot);
}

std::vector<float> Engine::read_recurrent_state(size_t sublayer, size_t slot) {
  kv_cache_.require_slot(slot);
  return state_cache_.read(sublayer, slot);
}

void Engine::check(std::span<const SequenceInput> inputs) const {
  const size_t vocab_size = model_.config().vocab_size;
  const size_t longest = max_sequence_length();
  std::vector<bool> used(kv_cache_.num_slots());
  for (const SequenceInput& input : inputs) {
    const size_t end = length(input.slot) + input.tokens.size();
    if (input.slot >= plan_.cache_config.slots) fail("slot {} holds a snapshot, which cannot run", input.slot);
    if (used[input.slot]) fail("slot {} is in the batch twice", input.slot);
    used[input.slot] = true;
    if (input.tokens.empty()) fail("there are no tokens to run");
    if (end > longest) fail("{} tokens do not fit in the context of {}", end, longest);
    for (const std::span<const Token> tokens : {input.tokens, input.targets}) {
      for (const Token token : tokens) {
        if (token < 0 || static_cast<size_t>(token) >= vocab_size) {
          fail("token {} is outside the vocabulary of {}", token, vocab_size);
        }
      }
    }
    const auto& wanted = input.wanted;
    if (std::adjacent_find(wanted.begin(), wanted.end(), std::greater_equal()) != wanted.end() ||
        (!wanted.empty() && wanted.back() >= input.tokens.size())) {
      fail("the wanted positions must ascend and lie among the {} tokens", input.tokens.size());
    }
    if (!input.targets.empty() && input.targets.size() != wanted.size()) fail("each wanted position needs a target");
    check_logits_request(input.logits_request, vocab_size);
  }
}

void Engine::reserve_pages(std::span<const SequenceInput> inputs) {
  size_t needed = 0;
  for (const SequenceInput& input : inputs) needed += pages_to_append(input.slot, input.tokens.size());
  if (needed > free_pages()) {
    fail("the context of {} tokens is full: {} more KV pages are needed and {} are free", plan_.context, needed,
         free_pages());
  }
  for (const SequenceInput& input : inputs) kv_cache_.reserve(input.slot, input.tokens.size());
}

std::vector<std::vector<LogitsOutput>> Engine::forward(std::span<const SequenceInput> inputs,
                                                       const Observer& observer) {
  std::vector<std::vector<LogitsOutput>> logits_outputs(inputs.size());
  append(inputs, observer, [&](size_t input, size_t logits_row) {
    logits_outputs[input].push_back(predict(head_backend(), logits_row, inputs[input], logits_outputs[input].size()));
  });
  return logits_outputs;
}

void Engine::append(std::span<const SequenceInput> inputs, const Observer& observer, const TakeRow& take) {
  check(inputs);
  reserve_pages(inputs);
  try {
    Pending pending;
    for (size_t index = 0; index < inputs.size(); ++index) {
      for (size_t done = 0; done < inputs[index].tokens.size();) {
        const size_t count = std::min(inputs[index].tokens.size() - done,
                                      plan_.cache_config.max_batch_tokens - pending.batch.num_tokens);
        add_segment(pending, inputs[index], index, done, count);
        done += count;
        if (pending.batch.num_tokens == plan_.cache_config.max_batch_tokens) run(pending, observer, take);
      }
    }
    if (pending.batch.num_tokens > 0) run(pending, observer, take);
  } catch (...) {
    // Some sublayers may have advanced and others not, and a recurrent state cannot be rewound.
    for (const SequenceInput& input : inputs) reset(input.slot);
    throw;
  }
}

LogitsOutput Engine::predict_next(size_t slot, std::span<const Token> tokens, const LogitsRequest& logits_request) {
  const SequenceInput input{slot, tokens, {tokens.size() - 1}, logits_request};
  LogitsOutput logits_output = std::move(forward({&input, 1}).front().front());
  if (logits_output.failure) std::rethrow_exception(logits_output.failure);
  return logits_output;
}

std::vector<LogitsOutput> Engine::predict_each(size_t slot, std::span<const Token> tokens) {
  SequenceInput input{slot, tokens, std::vector<size_t>(tokens.size())};
  std::iota(input.wanted.begin(), input.wanted.end(), 0);
  return std::move(forward({&input, 1}).front());
}

void Engine::verify_draft(size_t slot, std::span<const Token> tokens, size_t num_draft) {
  const size_t max_tokens = plan_.cache_config.max_verify_tokens();
  if (!plan_.cache_config.has_rollback_slot || num_draft >= tokens.size() || tokens.size() > max_tokens)
    fail("verifying a draft needs a plan with drafts and at most {} tokens, not all of them draft tokens", max_tokens);
  length_before_draft_ = length(slot);
  state_cache_.checkpoint(slot);
  SequenceInput input{slot, tokens, std::vector<size_t>(num_draft + 1), {.top = 1}};
  std::iota(input.wanted.begin(), input.wanted.end(), tokens.size() - num_draft - 1);
  append({&input, 1}, {}, [](size_t, size_t) {});
}

LogitsOutput Engine::draft_logits(size_t num_accepted, const LogitsRequest& logits_request) const {
  check_logits_request(logits_request, model_.config().vocab_size);
  LogitsOutput logits_output = predict(head_backend(), num_accepted, {.logits_request = logits_request}, 0);
  if (logits_output.failure) std::rethrow_exception(logits_output.failure);
  return logits_output;
}

void Engine::rollback(size_t slot, size_t num_rejected) {
  if (num_rejected == 0) return;
  kv_cache_.truncate(slot, is_recurrent() ? length_before_draft_ : length(slot) - num_rejected);
  state_cache_.roll_back(slot);
}

// Adds tokens of one input to the batch, with their embeddings and RoPE angles.
void Engine::add_segment(Pending& pending, const SequenceInput& input, size_t input_index, size_t first, size_t count) {
  const Config& config = model_.config();
  const size_t rope_width = config.attention.rope.dimensions;
  const size_t first_position = length(input.slot);
  Batch& batch = pending.batch;
  batch.segments.push_back({input.slot, batch.num_tokens, count, first_position, kv_cache_.advance(input.slot, count)});
  batch.rope.resize((batch.num_tokens + count) * rope_width);
  devices().pool->for_each(count, [&](size_t i, size_t) {
    const size_t row = batch.num_tokens + i;
    cpu::embed(model_, *plan_.cpu_kernels, input.tokens[first + i],
               std::span(residual_).subspan(row * config.hidden_size, config.hidden_size));
    config.attention.rope.fill(first_position + i, std::span(batch.rope).subspan(row * rope_width, rope_width));
  });
  for (const size_t wanted : input.wanted) {
    if (wanted < first || wanted >= first + count) continue;
    pending.wanted_rows.push_back(static_cast<uint32_t>(batch.num_tokens + wanted - first));
    pending.wanted_by.push_back(input_index);
  }
  batch.num_tokens += count;
}

void Engine::run(Pending& pending, const Observer& observer, const TakeRow& take) {
  Batch& batch = pending.batch;
  const std::span<float> residual = std::span(residual_).first(batch.num_tokens * model_.config().hidden_size);
  const size_t head = model_.head_index();
  SublayerTap tap;
  if (observer) {
    observer(0, residual);
    tap = [&](size_t sublayer) {
      if (sublayer != head) observer(sublayer + 1, residual);
    };
  }

  // A few wanted rows go through the LM head in the same run as the layers. More than kMaxLogitsRows go through it
  // afterwards, in groups of that size.
  const std::span<const uint32_t> wanted = pending.wanted_rows;
  const bool one_run = !wanted.empty() && wanted.size() <= kMaxLogitsRows;
  if (one_run) batch.logits_indices.assign(wanted.begin(), wanted.end());
  const size_t end = one_run ? head + 1 : head;
  // Consecutive sublayers on the same device run in one call, to minimize host-device transfers.
  for (SublayerRange range; range.end < end;) {
    range.first = range.end;
    while (range.end < end && plan_.placement[range.end] == plan_.placement[range.first]) ++range.end;
    backends_.of_sublayer(range.first).run(batch, range, residual, tap);
  }
  const size_t width = model_.config().hidden_size;
  for (size_t done = 0; done < wanted.size(); done += kMaxLogitsRows) {
    const size_t count = std::min(kMaxLogitsRows, wanted.size() - done);
    if (!one_run) {
      std::vector<float> gathered(count * width);
      for (size_t i = 0; i < count; ++i) std::copy_n(&residual[wanted[done + i] * width], width, &gathered[i * width]);
      Batch rows{.num_tokens = count, .logits_indices = std::vector<uint32_t>(count)};
      std::iota(rows.logits_indices.begin(), rows.logits_indices.end(), 0);
      head_backend().run(rows, {head, head + 1}, gathered, {});
    }
    for (size_t i = 0; i < count; ++i) take(pending.wanted_by[done + i], i);
  }
  pending = {};
}

}  // namespace shohin
