#include "suites/shaders/rig.h"

#include <gtest/gtest.h>

#include <numeric>

#include "vulkan/timestamps.h"

namespace shohin::shader_test {
namespace {

// A NaN both as one FP32 and as two FP16s, so that reading past a buffer shows in the results too.
constexpr uint32_t kCanary = 0x7fc57fc5;
constexpr size_t kCanaryBytes = vulkan::Arena::kAlignment;
// Most cases fit one allocation of this size.
constexpr size_t kUsualCaseBytes = size_t{16} << 20;

}  // namespace

Rig::Rig(const vulkan::Target& target, ThreadPool& pool)
    : target_(target),
      pool_(pool),
      device_(target.device, target.tier),
      transfer_(device_),
      pipelines_(device_),
      features_(find_device_features(target, false, device_, pipelines_, transfer_, pool)),
      exact_features_(find_device_features(target, true, device_, pipelines_, transfer_, pool)) {}

void Rig::start_case(const std::string& name, Mode mode) {
  name_ = name;
  mode_ = mode;
  random_ = synth::Random(0, name);
  canaries_.clear();
  arena_.emplace(device_, kUsualCaseBytes);
}

std::vector<float> Rig::random_floats(size_t count, float deviation, float mean) {
  std::vector<float> values(count, mean);
  if (mode_ == Mode::kList) return values;
  for (float& value : values) value += deviation * random_.bell();
  return values;
}

Region Rig::output(size_t bytes) {
  return mode_ == Mode::kList ? Region{.size = bytes} : guarded(std::vector<uint8_t>(bytes, 0xff));
}

Region Rig::guarded(Bytes content) {
  if (mode_ == Mode::kList) return {.size = content.size()};
  std::vector<uint32_t> words((content.size() + 2 * kCanaryBytes) / sizeof(uint32_t), kCanary);
  std::ranges::copy(content, reinterpret_cast<uint8_t*>(words.data()) + kCanaryBytes);
  const Region whole = arena().take(words.size() * sizeof(uint32_t));
  transfer_.upload(bytes_of(words), whole);
  canaries_.push_back(whole.part(0, kCanaryBytes));
  canaries_.push_back(whole.part(kCanaryBytes + content.size(), kCanaryBytes));
  return whole.part(kCanaryBytes, content.size());
}

bool Rig::run_in_turn(std::vector<Call> calls, size_t bytes) {
  for (Call& call : calls) call.back().next = Dispatch::Next::kWaits;
  const Call& first = calls.front();
  if (mode_ == Mode::kList) {
    listed_.insert(listed_.end(), first.begin(), first.end());
    return false;
  }
  compile(first);
  if (mode_ == Mode::kTime) {
    print_time(calls, bytes);
    return false;
  }
  device_.run_once([&](VkCommandBuffer commands) {
    for (const Dispatch& dispatch : first) pipelines_.record(commands, dispatch);
  });
  check_canaries(first.front().kernel.shader);
  return true;
}

void Rig::check_canaries(std::string_view shader) const {
  const Region& staging = transfer_.staging();
  device_.run_once([&](VkCommandBuffer commands) {
    for (size_t i = 0; i < canaries_.size(); ++i)
      record_copy(device_, commands, canaries_[i], staging.part(i * kCanaryBytes, kCanaryBytes));
  });
  for (size_t at = 0; at < canaries_.size() * kCanaryBytes; at += sizeof(uint32_t)) {
    const size_t canary = at / kCanaryBytes;
    ASSERT_EQ(load_unaligned<uint32_t>(staging.host + at), kCanary)
        << shader << " wrote " << (canary % 2 == 0 ? "before" : "after") << " buffer " << canary / 2 << " of its case";
  }
}

// Prints the mean time per call in the fastest round. As in the engine, that includes the launch and the barrier.
void Rig::print_time(const std::vector<Call>& calls, size_t bytes) const {
  const bool software = target_.device.software;
  const size_t count = std::max<size_t>(calls.size(), software ? 1 : 8);
  Call all;
  for (size_t i = 0; i < count; ++i) std::ranges::copy(calls[i % calls.size()], std::back_inserter(all));
  const vulkan::Timestamps timestamps(device_, all.size());
  double fastest = INFINITY;
  for (int round = 0; round < (software ? 2 : 4); ++round) {
    device_.run_once([&](VkCommandBuffer commands) { timestamps.record(commands, pipelines_, all, 0); });
    const std::vector<double> seconds = timestamps.seconds();
    fastest = std::min(fastest, std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(count));
  }
  fmt::print("{:<56} {:<24} {:<26} {:>10.1f} us {:>8.1f} GB/s\n", name_, all[0].kernel.shader, all[0].variant,
             1e6 * fastest, 1e-9 * static_cast<double>(bytes) / fastest);
  std::fflush(stdout);
}

}  // namespace shohin::shader_test
