#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/synth/blueprint.h"

namespace shohin::fuzz {

using Seeds = std::vector<std::string>;

// `run` may throw Error to reject its input. Any other exception is a finding.
struct Target {
  Seeds seeds;
  void (*run)(std::string_view input) = nullptr;
};

Target gguf_target();
Target import_target();
Target lab_target();
Target manifest_target();
Target model_target();
Target placement_target();
Target reply_target();
Target request_target();
Target sse_target();
Target template_target();

// Aborts, which the fuzzer reports as a finding, unless the property holds.
void require(bool holds, std::string_view property);
bool is_utf8(std::string_view text);
// Returns whether `action` threw Error.
bool is_refused(const std::function<void()>& action);

// Reads the seeds in seeds/NAME.txt, which are separated by lines of five equals signs.
Seeds written_seeds(std::string_view name);
// Removes the first line and its line break from `text`, and returns the line.
std::string_view take_line(std::string_view& text);
// Splits the text into pieces of 1 to 8 bytes, whose lengths are derived from the text itself.
std::vector<std::string_view> pieces_of(std::string_view text);

// A model with one layer, a hidden size of 32, and a vocabulary of little more than the 256 bytes.
synth::Shape minimal_shape(std::string_view architecture);
std::string generated(const synth::Blueprint& blueprint);

}  // namespace shohin::fuzz
