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

// A model together with the bytes of its file.
struct Loaded {
  explicit Loaded(FileBytes file_bytes)
      : bytes(std::move(file_bytes)), model(std::make_shared<gguf::File>("test.gguf", bytes)) {}

  FileBytes bytes;
  Model model;
};

synth::Blueprint blueprint(std::string_view shape, std::optional<gguf::Type> type = {});
FileBytes generate(const synth::Blueprint& blueprint);
FileBytes builtin(std::string_view name);
// Returns the part of `file` that holds a tensor's data.
std::span<uint8_t> tensor_data(FileBytes& file, std::string_view name);

std::filesystem::path source_path(const std::string& relative);
std::vector<Token> mame_conversation();
reference::Rows stored_logits(const std::string& name);

std::vector<Token> random_tokens(size_t count, size_t vocab_size, uint64_t seed);
std::vector<float> random_floats(size_t count, uint64_t seed);

// Returns |actual - expected| / |expected| in the L2 norm. A NaN in either gives NaN, which fails any comparison.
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

// Returns the message of the error that `action` throws. The test fails if nothing is thrown.
std::string error_of(const std::function<void()>& action);

// Engine options, with a name to put in the names of the tests that use them.
struct Setting {
  std::string name;
  EngineOptions options;
};
std::ostream& operator<<(std::ostream& out, const Setting& setting);

Setting on_cpu(const std::string& tier = "auto");
Setting on_vulkan(const std::string& kernels, const std::string& name = "", const std::string& place = "");
// Returns why this machine cannot run the setting, or an empty string if it can. When SHOHIN_REQUIRE_VULKAN is set, a
// missing Vulkan device fails the test.
std::string why_not(const Setting& setting);

}  // namespace shohin::test

#define SKIP_UNLESS_RUNNABLE(setting) \
  if (const std::string reason = ::shohin::test::why_not(setting); !reason.empty()) GTEST_SKIP() << reason
