#include "runtime/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "platform/strings.h"

namespace shohin {
namespace {

constexpr size_t kMaxRulesBytes = 65536;

struct Rule {
  std::vector<size_t> sublayers;
  Place place = Place::kCpu;
  bool names_feed_forwards = false;  // If this is false, each feed-forward network goes where its mixer goes.
};

// Returns the mixers of the layers in a subject such as "3" or "0-15", or nothing if the subject is not a layer range.
std::vector<size_t> mixers_of_layers(const Model& model, std::string_view subject) {
  const size_t dash = subject.find('-');
  const auto first = parse_unsigned(trim(subject.substr(0, dash)));
  const auto last = dash == std::string_view::npos ? first : parse_unsigned(trim(subject.substr(dash + 1)));
  if (!first || !last) return {};
  if (*first > *last || *last >= model.config().num_layers) {
    fail("--place: {} is not a range within this model's layers, 0-{}", subject, model.config().num_layers - 1);
  }
  std::vector<size_t> mixers;
  for (size_t layer = *first; layer <= *last; ++layer) mixers.push_back(2 * layer);
  return mixers;
}

Rule parse_rule(const Model& model, std::string_view text) {
  const std::vector<std::string_view> sides = split(text, "=");
  if (sides.size() != 2)
    fail("--place: '{}' is not a rule such as deltanet=cpu or 0-15=gpu, and auto stands alone", text);
  const std::string_view subject = sides[0];
  if (sides[1] != "cpu" && sides[1] != "gpu") fail("--place: '{}' in '{}' is neither cpu nor gpu", sides[1], text);
  Rule rule{mixers_of_layers(model, subject), sides[1] == "gpu" ? Place::kGpu : Place::kCpu, subject.ends_with("ffn")};
  for (size_t index = 0; index < model.sublayers().size(); ++index) {
    const Sublayer& sublayer = model.sublayers()[index];
    if (subject == "all" || subject == name_of(sublayer.kind) || subject == sublayer.name)
      rule.sublayers.push_back(index);
  }
  // A rule for a kind of mixer that this model lacks is allowed, so that one command line works for several models.
  if (rule.sublayers.empty() && subject != "deltanet" && subject != "attention") {
    fail(
        "--place: '{}' is none of deltanet, attention, ffn, head, all, a layer, a range of layers, or one of this "
        "model's sublayers, such as {}",
        subject, model.sublayers().front().name);
  }
  return rule;
}

std::string describe(const Model& model, const std::vector<Place>& places) {
  if (std::all_of(places.begin(), places.end(), [&](Place place) { return place == places.front(); })) {
    return fmt::format("all={}", name_of(places.front()));
  }
  std::map<SublayerKind, Place> kinds;
  bool by_kind = true;
  for (size_t index = 0; index < model.head_index(); index += 2) {
    by_kind = by_kind && kinds.emplace(model.sublayers()[index].kind, places[index]).first->second == places[index];
  }
  std::vector<std::string> rules;
  if (by_kind) {
    for (const auto& [kind, place] : kinds) rules.push_back(fmt::format("{}={}", name_of(kind), name_of(place)));
  }
  const size_t num_layers = model.config().num_layers;
  for (size_t first = 0, end = 0; !by_kind && first < num_layers; first = end) {
    while (end < num_layers && places[2 * end] == places[2 * first]) ++end;
    rules.push_back(fmt::format("{}-{}={}", first, end - 1, name_of(places[2 * first])));
  }
  std::vector<std::string> apart;
  bool feed_forwards_agree = true;
  for (size_t index = 1; index < model.head_index(); index += 2) {
    feed_forwards_agree = feed_forwards_agree && places[index] == places[1];
    if (places[index] == places[index - 1]) continue;
    apart.push_back(fmt::format("{}={}", model.sublayers()[index].name, name_of(places[index])));
  }
  if (feed_forwards_agree && !apart.empty()) apart = {fmt::format("ffn={}", name_of(places[1]))};
  rules.insert(rules.end(), apart.begin(), apart.end());
  return fmt::format("{},head={}", fmt::join(rules, ","), name_of(places.back()));
}

}  // namespace

std::string_view name_of(Place place) { return place == Place::kGpu ? "gpu" : "cpu"; }

Placement::Placement(const Model& model, std::optional<size_t> gpu_layers, std::string_view rules, Place fallback) {
  if (rules.size() > kMaxRulesBytes) fail("--place has {} bytes; the limit is {}", rules.size(), kMaxRulesBytes);
  const std::string lowered = lowercase(rules);
  std::vector<Rule> parsed;
  for (const std::string_view text : split(lowered, ",;")) parsed.push_back(parse_rule(model, text));
  const bool lists_gpu =
      std::any_of(parsed.begin(), parsed.end(), [](const Rule& r) { return r.place == Place::kGpu; });

  const size_t num_layers = model.config().num_layers;
  places_.assign(model.sublayers().size(), gpu_layers || lists_gpu ? Place::kCpu : fallback);
  for (size_t index = 0; gpu_layers && index < places_.size(); ++index) {
    const size_t layers_needed = index == model.head_index() ? num_layers + 1 : num_layers - index / 2;
    if (*gpu_layers >= layers_needed) places_[index] = Place::kGpu;
  }
  std::vector<bool> named(places_.size());
  for (const Rule& rule : parsed) {
    for (const size_t index : rule.sublayers) {
      places_[index] = rule.place;
      named[index] = rule.names_feed_forwards;
    }
  }
  for (size_t index = 1; index < model.head_index(); index += 2) {
    if (!named[index]) places_[index] = places_[index - 1];
  }
  description_ = describe(model, places_);
}

Placement::Placement(const Model& model, std::vector<Place> places)
    : places_(std::move(places)), description_(describe(model, places_)) {}

std::vector<size_t> Placement::sublayers_on(Place place) const {
  std::vector<size_t> sublayers;
  for (size_t index = 0; index < places_.size(); ++index) {
    if (places_[index] == place) sublayers.push_back(index);
  }
  return sublayers;
}

size_t Placement::gpu_layers() const {
  size_t count = 0;
  for (size_t index = 0; index < places_.size(); index += 2) count += places_[index] == Place::kGpu ? 1U : 0U;
  return count;
}

}  // namespace shohin
