#pragma once

#include <functional>
#include <map>

#include "conversation/result_stream.h"
#include "server/protocol/settings.h"

// Parsing of requests for the three routes that generate text.
namespace shohin::server {

// Where chat completions put the reasoning: in reasoning_content, in the content within its tags, or both.
enum class ReasoningFormat : uint8_t { kApart, kInContent, kBoth };

// What the hash of the model's file shows.
struct FileIdentity {
  std::string verdict = "pending";  // Until the file has been hashed; then the verdict of `shohin verify`.
  std::string reason = "the file is being hashed";
  std::map<std::string, std::string> conditions;  // The file's name, size and hash, for a harness to store.
};

struct ServedModel {
  std::string name;
  const InputProcessor& input_processor;
  Profiles profiles;
  ReasoningFormat reasoning_format = ReasoningFormat::kApart;
  std::string build;
  std::map<std::string, std::string> conditions;  // The machine's and the engine's conditions, for a harness to store.
  std::function<FileIdentity()> identity;         // Empty if nothing hashes the file.

  // The profile's name if the request chose one, or else the model's.
  std::string name_for(const Fields& request) const;
  // The settings of the profile that the request names, overridden by the request's own fields.
  Settings settings_for(const Fields& request) const;
};

// Each choice's updates, added up into one.
using Totals = std::vector<Update>;

// One route's wire format. The strings are server-sent events.
class ReplyWriter {
 public:
  ReplyWriter() = default;
  ReplyWriter(const ReplyWriter&) = delete;
  ReplyWriter& operator=(const ReplyWriter&) = delete;
  virtual ~ReplyWriter() = default;

  virtual Json whole(const Totals& totals) = 0;

  virtual std::string opening() { return ""; }
  virtual std::string events(const Update& update) = 0;
  virtual std::string heartbeat() { return ": keep-alive\n\n"; }
  virtual std::string closing(const Totals& totals) = 0;
  virtual std::string failure(const ApiError& error);
};

struct ParsedRequest {
  static constexpr int64_t kMaxChoices = 128;  // The maximum across all prompts of a request.

  std::string id;
  bool stream = false;
  size_t choices_per_prompt = 1;
  std::vector<std::shared_ptr<const TokenizedRequest>> tokenized_requests;
  std::vector<std::string> warnings;
  std::unique_ptr<ReplyWriter> writer;
};

ParsedRequest parse_chat_completion(const ServedModel& model, const Fields& request);
ParsedRequest parse_completion(const ServedModel& model, const Fields& request);
ParsedRequest parse_response(const ServedModel& model, const Fields& request);

// Reads the chat from the fields of a chat completion request.
Chat read_chat(const Settings& settings, const Fields& request);
std::shared_ptr<const TokenizedRequest> read_chat_request(const ServedModel& model, const Settings& settings,
                                                          const Fields& request);

// The prefix and 24 random hexadecimal digits.
std::string new_id(std::string_view prefix);
std::string data_event(const Json& data);
// Sums the statistics of all choices. A prompt is counted once, however many choices it has.
RequestStats add_up(const Totals& totals, size_t choices_per_prompt);

}  // namespace shohin::server
