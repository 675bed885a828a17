#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/synth/blueprint.h"

namespace shohin::fuzz {

using Seeds = std::vector<std::string>;

// `run` may throw Error, which is a refusal. Any other exception is a finding.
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

// Ends the process as a finding unless the property holds.
void require(bool holds, std::string_view property);
bool is_utf8(std::string_view text);
// Whether it threw Error.
bool is_refused(const std::function<void()>& action);

// From seeds/NAME.txt, where a line of five equals signs parts them.
Seeds written_seeds(std::string_view name);
// Up to the first line break, which goes too.
std::string_view take_line(std::string_view& text);
// Of 1 to 8 bytes, cut where the text's own bytes say.
std::vector<std::string_view> pieces_of(std::string_view text);

// One layer, 32 wide, with little more than the bytes as its vocabulary.
synth::Shape minimal_shape(std::string_view architecture);
std::string generated(const synth::Blueprint& blueprint);

}  // namespace shohin::fuzz
