#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

#include "harness/synth/blueprint.h"
#include "platform/temporary_folder.h"
#include "reference/weights.h"
#include "runtime/engine.h"

namespace shohin::test {

using FileBytes = std::vector<uint8_t>;

// A model over bytes of its own.
struct Loaded {
  explicit Loaded(FileBytes file_bytes)
      : bytes(std::move(file_bytes)), model(std::make_shared<gguf::File>("test.gguf", bytes)) {}

  FileBytes bytes;
  Model model;
};

synth::Blueprint blueprint(std::string_view shape, std::optional<gguf::Type> type = {});
FileBytes generate(const synth::Blueprint& blueprint);
FileBytes builtin(std::string_view name);
// The part of `file` that holds a tensor.
std::span<uint8_t> tensor_data(FileBytes& file, std::string_view name);

std::filesystem::path source_path(const std::string& relative);
std::vector<Token> mame_conversation();
reference::Rows stored_logits(const std::string& name);

std::vector<Token> random_tokens(size_t count, size_t vocab_size, uint64_t seed);
std::vector<float> random_floats(size_t count, uint64_t seed);

// NaN if either holds one, so that a comparison with a limit fails.
template <class Actual, class Expected>
double relative_error(const Actual& actual, const Expected& expected) {
  EXPECT_EQ(actual.size(), expected.size());
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    errors += (double{actual[i]} - expected[i]) * (double{actual[i]} - expected[i]);
    squares += double{expected[i]} * expected[i];
  }
  return std::sqrt(errors / squares);
}

// The message of what `action` throws, or a failure of the test.
std::string error_of(const std::function<void()>& action);

// A way to run the engine.
struct Setting {
  std::string name;
  EngineOptions options;
};
std::ostream& operator<<(std::ostream& out, const Setting& setting);

Setting on_cpu(const std::string& tier = "auto");
Setting on_vulkan(const std::string& kernels, const std::string& name = "", const std::string& place = "");
// Why this machine cannot run it, or nothing. With SHOHIN_REQUIRE_VULKAN set, a missing device is a failure.
std::string why_not(const Setting& setting);

}  // namespace shohin::test

#define SKIP_UNLESS_RUNNABLE(setting) \
  if (const std::string reason = ::shohin::test::why_not(setting); !reason.empty()) GTEST_SKIP() << reason
