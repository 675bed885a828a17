#include "suites/fuzz/json_mutator.h"

#include "platform/strings.h"

namespace shohin::fuzz {
namespace {

const Json kAwkwardValues =
    Json::parse(R"([null, true, false, [], {}, [[]], [null], {"": null}, "", " ", "\u0000", "\r\n",
    "盆", "<|im_end|>", "</tool_call>", "#", "0", "-1", "1e999", "{", 0, 1, -1, 2, 3, 4, 8, 16, 31, 32, 64, 96, 128, 129, 256,
    65536, 2147483648, 9223372036854775807, -9223372036854775808, 18446744073709551615, 0.5, -0.0, 1e-320, 1e-40, 1e30,
    1.7e308])");

// Every value in a document, with its key. The items of a list get the list's key followed by "[]".
using Places = std::vector<std::pair<std::string, Json*>>;

Places places_in(Json& document) {
  Places places = {{"", &document}};
  for (size_t i = 0; i < places.size(); ++i) {
    const auto [key, value] = places[i];
    if (!value->is_structured()) continue;
    for (const auto& item : value->items()) {
      places.emplace_back(value->is_array() ? key + "[]" : item.key(), &item.value());
    }
  }
  return places;
}

std::string_view object_in(std::string_view line) { return line.substr(std::min(line.find('{'), line.size())); }

template <class Items>
auto any_of(Items& items, std::minstd_rand& random) {
  return std::next(items.begin(), static_cast<ptrdiff_t>(random() % items.size()));
}

std::string changed_text(std::string text, std::minstd_rand& random) {
  const size_t at = random() % (text.size() + 1);
  if (random() % 3 == 0) return text.erase(at, random() % 8);
  const Json& other = *any_of(kAwkwardValues, random);
  const std::string piece = other.is_string() ? other.get<std::string>() : other.dump();
  for (size_t count = random() % 4 == 0 ? random() % 150 : 1; count > 0; --count) text.insert(at, piece);
  return text;
}

}  // namespace

JsonMutator::JsonMutator(const Seeds& seeds) {
  for (const std::string& seed : seeds) {
    for (const std::string_view line : split(seed, "\n")) {
      Json document = Json::parse(object_in(line), nullptr, false);
      if (!document.is_object()) continue;
      for (const auto& [key, value] : places_in(document)) known_[key].push_back(*value);
    }
  }
}

std::string JsonMutator::mutate(std::string_view text, unsigned seed) const {
  if (known_.empty()) return "";
  std::minstd_rand random(seed);
  std::vector<std::string_view> lines = split(text, "\n");
  std::erase_if(lines, [](std::string_view line) { return !line.ends_with('}'); });
  if (lines.empty()) return "";
  const std::string_view object = object_in(*any_of(lines, random));
  // Mutations accumulate and the JSON library copies recursively, so the depth needs a limit.
  Json document = try_parse_json(object, {.depth = 100}).value_or(Json());
  if (!document.is_object()) return "";
  const Places places = places_in(document);
  const auto& [key, value] = random() % 8 == 0 ? places.front() : *any_of(places, random);
  change(*value, key, random);
  return std::string(text).replace(static_cast<size_t>(object.data() - text.data()), object.size(), to_text(document));
}

void JsonMutator::change(Json& value, const std::string& key, std::minstd_rand& random) const {
  const auto alike = known_.find(key);
  const bool takes_alike = alike != known_.end() && random() % 8 != 0;
  const Json& other = *any_of((takes_alike ? alike : any_of(known_, random))->second, random);
  const auto choice = random() % 8;
  if (choice < 2 && !key.empty()) {
    value = *any_of(kAwkwardValues, random);
  } else if (choice < 4 && value.is_string()) {
    value = changed_text(value.get<std::string>(), random);
  } else if (choice < 4 && value.is_structured() && !value.empty()) {
    value.erase(any_of(value, random));
  } else if (value.is_structured() && value.type() == other.type() && !other.empty()) {
    const auto part = any_of(other, random);
    (value.is_array() ? value.emplace_back() : value[part.key()]) = *part;
  } else {
    value = other;
  }
}

}  // namespace shohin::fuzz
