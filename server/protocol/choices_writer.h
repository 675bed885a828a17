#pragma once

#include "server/protocol/parsed_request.h"

namespace shohin::server {

// The parts that chat completions and text completions share: the object around the choices, usage, timings and the end
// of a stream.
class ChoicesWriter : public ReplyWriter {
 public:
  // `kind` and `chunk_kind` are values of the `object` field.
  ChoicesWriter(const ParsedRequest& parsed, const ServedModel& model, const Fields& request, const char* kind,
                const char* chunk_kind);

  Json whole(const Totals& totals) final;
  std::string events(const Update& update) final;
  std::string closing(const Totals& totals) final;

 protected:
  // The choices that these return have no `index` or `finish_reason`; this class adds them.
  virtual Json whole_choice(const Update& total) = 0;
  virtual std::vector<Json> chunk_choices(const Update& update, bool is_first) = 0;
  virtual Json empty_chunk_choice() const = 0;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t choices_per_prompt() const { return choices_per_prompt_; }

 private:
  Json envelope(const char* kind, Json choices) const;
  Json chunk(const Update& update, const Json& choice, Finish finish) const;
  void add_usage(Json& reply, const Totals& totals) const;

  const Tokenizer& tokenizer_;
  std::string id_;
  std::string model_name_;
  const char* kind_;
  const char* chunk_kind_;
  int64_t created_ = std::time(nullptr);
  size_t choices_per_prompt_;
  bool with_usage_;
  bool with_progress_;
  bool timings_each_token_;
  std::set<size_t> started_;
};

// Parses the fields that both routes have in common. The result has no prompts and no writer yet.
ParsedRequest parse_common_fields(const Fields& request, std::string_view id_prefix);

}  // namespace shohin::server
