#pragma once

#include <map>

#include "server/protocol/fields.h"
#include "text/chat.h"

namespace shohin::server {

// Parses the input and the tools of a Responses API request.
class ResponsesInput {
 public:
  // A tool as the client defined it. The model sees it as a function whose name includes the namespace. A custom tool
  // becomes a function with one string argument, `input`.
  struct ClientTool {
    std::string name;
    std::string space;
    bool custom = false;
  };
  using ClientTools = std::map<std::string, ClientTool>;  // Keyed by the name that the model sees.

  explicit ResponsesInput(const Fields& request);

  const std::vector<ChatMessage>& messages() const { return messages_; }
  // The tools, tool choice and response format under their chat completions names, which read_chat_rules parses.
  const Json& rule_fields() const { return rule_fields_; }
  const ClientTools& client_tools() const { return client_tools_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void read_tools(const Fields& owner, const std::string& space);
  void read_tool_choice(const Fields& request);
  void read_text_format(const Fields& format);
  void read_item(const Fields& item);
  void read_tool_call(const Fields& item, bool custom);
  void read_tool_result(const Fields& item);
  // Returns the current assistant message, or starts one. Consecutive assistant items form a single message.
  ChatMessage& assistant_message();
  void skip(std::string_view what, const std::string& type);

  std::vector<ChatMessage> messages_;
  Json rule_fields_ = Json::object();
  ClientTools client_tools_;
  std::vector<std::string> warnings_;
};

}  // namespace shohin::server
