// Fuzzes ReplyParser with a model's output. The first line is JSON that gives the start state, the stop strings and the
// schema of the tool f.
#include "suites/fuzz/target.h"
#include "text/reply_parser.h"

namespace shohin::fuzz {
namespace {

ReplyText parse_reply(const Json& setting, const std::vector<std::string_view>& pieces) {
  using Start = ReplyParser::Start;
  const std::string start = text_member(setting, "start");
  std::vector<Tool> tools;
  if (setting.contains("schema")) tools.push_back({"f", setting["schema"]});
  std::vector<std::string> stops;
  for (const Json& stop : member(setting, "stops")) stops.push_back(stop.is_string() ? stop.get<std::string>() : "");
  ReplyParser parser(start == "reasoning" ? Start::kReasoning
                     : start == "either"  ? Start::kEither
                                          : Start::kAnswer,
                     tools, stops);
  ReplyText whole;
  for (const std::string_view piece : pieces) {
    const std::pair before(whole.reasoning.size(), whole.content.size());
    parser.feed(piece, whole);
    require(is_utf8(whole.reasoning.substr(before.first)) && is_utf8(whole.content.substr(before.second)),
            "each piece of a reply is UTF-8");
  }
  parser.finish(whole);
  return whole;
}

void read_reply(std::string_view text) {
  const Json setting = parse_json(take_line(text));
  const bool refused = is_refused([&] {
    const ReplyText whole = parse_reply(setting, {text});
    require(parse_reply(setting, pieces_of(text)) == whole, "a reply in pieces is the same as whole");
    require(is_utf8(whole.reasoning) && is_utf8(whole.content), "a reply is UTF-8");
    for (const ToolCall& call : whole.calls) {
      require(!call.name.empty() && is_utf8(call.name), "a call has a name");
      require(Json::parse(call.arguments).is_object(), "a call's arguments are a JSON object");
    }
  });
  require(!refused, "whatever a model says is a reply");
}

}  // namespace

Target reply_target() { return {written_seeds("reply"), read_reply}; }

}  // namespace shohin::fuzz
