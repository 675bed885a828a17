#pragma once

#include <cstdint>
#include <string_view>

namespace shohin::synth {

// SplitMix64. Everything is derived from its integers by exact arithmetic, so a seed gives the same file everywhere.
class Random {
 public:
  // Streams with different names are independent.
  Random(uint64_t seed, std::string_view name, uint64_t index = 0) : state_(seed) {
    for (const char letter : name) state_ = next() ^ static_cast<uint8_t>(letter);
    state_ = next() ^ index;
    state_ = next();
  }

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t below(uint64_t limit) { return next() % limit; }
  // The top 24 bits fill a float's significand exactly.
  float between(float low, float high) { return low + (high - low) * (static_cast<float>(next() >> 40) * 0x1p-24F); }
  float sign() { return (next() & 1) != 0 ? 1 : -1; }

  // Bell-shaped, with mean 0 and variance 1: the sum of four uniform values.
  float bell() {
    constexpr uint64_t kLow16 = 0xffff;
    constexpr float kMean = 131070;
    constexpr float kStandardDeviation = 37837;
    const uint64_t bits = next();
    const uint64_t sum = (bits & kLow16) + ((bits >> 16) & kLow16) + ((bits >> 32) & kLow16) + (bits >> 48);
    return (static_cast<float>(sum) - kMean) / kStandardDeviation;
  }

 private:
  uint64_t state_;
};

}  // namespace shohin::synth
