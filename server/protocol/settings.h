#pragma once

#include "conversation/input_processor.h"
#include "server/protocol/fields.h"

namespace shohin::server {

// The request fields that can have defaults. They come in layers: the model's, the server's, a profile's, a request's.
struct Settings {
  ReplyOptions reply;
  std::optional<uint64_t> seed;
  std::optional<bool> thinking;  // If not set, the template decides.
  std::string effort;
  Json template_variables = Json::object();
  bool reuses_cache = true;

  // The file's recommended sampling, and llama-server's where it has none.
  static Settings of_model(const gguf::File& file);

  // Puts the fields that are given in place of these.
  void apply(const Fields& fields, size_t vocab_size);
  void set_effort(const Fields& fields, const std::string& name);

  // Combines the messages and tools with these settings' reasoning options and template variables.
  Chat chat(std::vector<ChatMessage> messages, const Json& tools) const;
  // Renders and tokenizes a chat under these settings.
  std::shared_ptr<const TokenizedRequest> process_chat(const InputProcessor& input_processor, const Chat& chat,
                                                       const OutputRules& rules) const;
  // With a fresh seed, if none is set.
  ReplyOptions reply_options() const;
};

// Named defaults on one model, which a request chooses by its `model` field.
class Profiles {
 public:
  static constexpr size_t kMaxProfiles = 64;

  // `named` maps names to request fields. It adds to `voice` and `agent`, or replaces them.
  Profiles(const Settings& base, const Json& named, size_t vocab_size);

  // Letter case does not matter, and any other name gets the base.
  const Settings& choose(std::string_view name) const;
  bool has(std::string_view name) const { return &choose(name) != &base_; }
  std::vector<std::string> names() const;

 private:
  Settings base_;
  std::vector<std::pair<std::string, Settings>> named_;
};

}  // namespace shohin::server
