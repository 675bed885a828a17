#pragma once

#include "conversation/input_processor.h"
#include "server/protocol/fields.h"

namespace shohin::server {

// The request fields that can have defaults. They are applied in layers: the model's, the server's, a profile's, and
// then the request's own.
struct Settings {
  ReplyOptions reply;
  std::optional<uint64_t> seed;
  std::optional<bool> thinking;  // If this is unset, the template decides.
  std::string effort;
  Json template_variables = Json::object();
  bool reuses_cache = true;

  // Uses the sampling settings that the file recommends, and llama-server's defaults for any that it lacks.
  static Settings of_model(const gguf::File& file);

  // Overrides these settings with the fields that are present.
  void apply(const Fields& fields, size_t vocab_size);
  void set_effort(const Fields& fields, const std::string& name);

  // Combines the messages and tools with these settings' reasoning options and template variables.
  Chat chat(std::vector<ChatMessage> messages, const Json& tools) const;
  // Renders and tokenizes a chat under these settings.
  std::shared_ptr<const TokenizedRequest> process_chat(const InputProcessor& input_processor, const Chat& chat,
                                                       const OutputRules& rules) const;
  // Picks a new random seed on each call, unless a seed is set.
  ReplyOptions reply_options() const;
};

// Named sets of defaults for one model. A request selects one with its `model` field.
class Profiles {
 public:
  static constexpr size_t kMaxProfiles = 64;

  // `named` maps profile names to request fields. It adds to the built-in `voice` and `agent` profiles, or replaces
  // them.
  Profiles(const Settings& base, const Json& named, size_t vocab_size);

  // Names are case-insensitive, and an unknown name gets the base settings.
  const Settings& choose(std::string_view name) const;
  bool has(std::string_view name) const { return &choose(name) != &base_; }
  std::vector<std::string> names() const;

 private:
  Settings base_;
  std::vector<std::pair<std::string, Settings>> named_;
};

}  // namespace shohin::server
