// Fuzzes the reader of another server's responses. The first line says whether the rest is a stream, a body or an error
// body.
#include "harness/subject/answer.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

Json read_answer(std::string_view kind, const std::vector<std::string_view>& pieces) {
  AnswerReader reader(kind != "body");
  for (const std::string_view piece : pieces) reader.feed(piece, 1);
  const Answer answer = std::move(reader).finish(kind == "failure" ? 400 : 200, 2);
  require(is_utf8(answer.error), "an error can be stored as text");
  require(kind != "failure" || !answer.error.empty(), "a failure has an error");
  require(!answer.first_visible || !answer.chunk_times.empty(), "what was visible has a time");
  const Json message = answer.as_message();
  require(Json::parse(to_text(message)) == message, "an answer goes back into a request unchanged");
  return {message,
          answer.finish,
          answer.error,
          answer.too_long,
          answer.faults,
          answer.wire,
          answer.chunk_times,
          answer.prompt_tokens.value_or(0),
          answer.cached_tokens.value_or(0),
          answer.output_tokens.value_or(0)};
}

void read_stream(std::string_view text) {
  const std::string_view kind = take_line(text);
  require(read_answer(kind, pieces_of(text)) == read_answer(kind, {text}), "a stream in pieces is the same as whole");
}

}  // namespace

Target sse_target() { return {written_seeds("sse"), read_stream}; }

}  // namespace shohin::fuzz
