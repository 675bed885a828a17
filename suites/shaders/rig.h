#pragma once

#include <optional>

#include "harness/synth/random.h"
#include "vulkan/device_features.h"

namespace shohin::shader_test {

using vulkan::Dispatch;
using vulkan::Region;
using vulkan::Tier;

// The dispatches of one op, which are timed together.
using Call = std::vector<Dispatch>;

// A device opened for one tier, with the memory and the random numbers of the case that is running on it.
class Rig {
 public:
  // kList only collects a case's dispatches, and kTime prints how long they take. Neither gives results to check.
  enum class Mode : uint8_t { kCheck, kList, kTime };

  Rig(const vulkan::Target& target, ThreadPool& pool);

  // Frees the last case's memory. The name seeds the random numbers, so a case gets the same input in every run.
  void start_case(const std::string& name, Mode mode);

  Mode mode() const { return mode_; }
  const vulkan::Target& target() const { return target_; }
  const vulkan::Device& device() const { return device_; }
  const vulkan::DeviceFeatures& features() const { return features_; }
  // The features in exact mode, where activations stay in FP32.
  const vulkan::DeviceFeatures& exact_features() const { return exact_features_; }
  const vulkan::Transfer& transfer() const { return transfer_; }
  vulkan::Arena& arena() { return arena_.value(); }
  ThreadPool& pool() { return pool_; }
  synth::Random& random() { return random_; }
  std::vector<float> random_floats(size_t count, float deviation = 1, float mean = 0);

  // Both give device memory with canaries on each side. An output starts with all bits set, which is NaN both in FP32
  // and in FP16.
  Region output(size_t bytes);
  template <class T>
  Region input(const std::vector<T>& values) {
    return guarded({reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)});
  }

  template <class T = float>
  std::vector<T> read(const Region& region) const {
    std::vector<T> values(region.size / sizeof(T));
    transfer_.download(region, {reinterpret_cast<uint8_t*>(values.data()), values.size() * sizeof(T)});
    return values;
  }

  // Runs a call and checks every canary. Returns whether there are results to check. `bytes` is the memory traffic that
  // a timing is divided into.
  bool run(const Call& call, size_t bytes) { return run_in_turn({call}, bytes); }
  // The calls differ only in which copy of their weights they read. A timing takes them in turn.
  bool run_in_turn(std::vector<Call> calls, size_t bytes);

  // What cases have asked to run in kList mode since the last call.
  Call take_listed() { return std::exchange(listed_, {}); }
  void compile(const Call& dispatches) { pipelines_.compile(dispatches, pool_); }

 private:
  Region guarded(Bytes content);
  void check_canaries(std::string_view shader) const;
  void print_time(const std::vector<Call>& calls, size_t bytes) const;

  vulkan::Target target_;
  ThreadPool& pool_;
  vulkan::Device device_;
  vulkan::Transfer transfer_;
  vulkan::Pipelines pipelines_;
  vulkan::DeviceFeatures features_;
  vulkan::DeviceFeatures exact_features_;
  std::string name_;
  Mode mode_ = Mode::kCheck;
  synth::Random random_{0, ""};
  std::optional<vulkan::Arena> arena_;
  std::vector<Region> canaries_;  // For each buffer, the one before it and the one after it.
  Call listed_;
};

}  // namespace shohin::shader_test
