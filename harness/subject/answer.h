#pragma once

#include <set>

#include "harness/subject/logprobs.h"
#include "text/json.h"

namespace shohin {

// A chat completion as a client got it. Times are seconds since the request was sent.
struct Answer {
  struct Call {
    std::string id;
    std::string name;
    std::string arguments;
  };

  std::string reasoning;
  std::string content;
  std::vector<Call> calls;
  std::string finish;
  std::vector<TokenLogprobs> logprobs;
  std::optional<size_t> prompt_tokens;
  std::optional<size_t> cached_tokens;
  std::optional<size_t> output_tokens;
  std::vector<double> chunk_times;  // The arrival time of each chunk that has text or a tool call.
  std::optional<double> first_visible;
  double seconds = 0;

  long status = 0;               // The HTTP status, or 0 if none came.
  std::string error;             // Why the request failed. Empty if it succeeded.
  bool too_long = false;         // It failed because it did not fit in the context.
  bool out_of_time = false;      // It failed because the caller's time ran out.
  std::set<std::string> faults;  // Violations of the protocol.
  std::string wire;              // The start of what was received.

  // Returns the answer as an assistant message, for the history of the next request.
  Json as_message() const;
};

// Puts an answer together from a body or a stream, as OpenAI's SDKs would, and notes what they would trip over.
class AnswerReader {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 20;

  // A text completion has no role, so none is expected of it.
  explicit AnswerReader(bool stream, bool is_chat = true) : stream_(stream), has_role_(!is_chat) {}

  void feed(std::string_view bytes, double time);
  Answer finish(long status, double time) &&;

 private:
  void read_line(std::string_view line, double time);
  void read_document(const Json& document, const char* part, double time);
  void read_call(const Json& call);
  void judge_calls();

  bool stream_;
  bool has_role_;
  std::string pending_;
  size_t bytes_ = 0;
  bool done_ = false;
  Answer answer_;
};

}  // namespace shohin
