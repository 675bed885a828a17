// Fuzzes a chat template, by rendering it on a conversation with every kind of message.
#include "text/jinja/template.h"

#include "harness/common/builtin.h"
#include "suites/fuzz/target.h"
#include "text/json.h"

namespace shohin::fuzz {
namespace {

// In this conversation the byte 0xa7, part of the section sign, occurs only in text from the request.
constexpr char kOfTheRequest = '\xa7';

const jinja::Value& template_variables() {
  static const jinja::Value variables = jinja::Value::from_json(Json::parse(R"({"add_generation_prompt": true,
      "tools": [{"function": {"name": "f", "parameters": {"§": [1, 0.5, null, "'\"\n"]}}}],
      "messages": [{"role": "user", "content": " a§ b\u3000"}, {"role": "assistant", "reasoning_content": "§",
          "tool_calls": [{"function": {"name": "f", "arguments": {"§": "§"}}}]}, {"role": "tool", "content": "§"}]})"));
  return variables;
}

void render_template(std::string_view source) {
  const MarkedText prompt = jinja::Template(source).render(*template_variables().mapping(), 0.5);
  require(!is_utf8(source) || is_utf8(prompt.text()), "UTF-8 renders as UTF-8");
  if (source.find(kOfTheRequest) != std::string_view::npos) return;
  for (size_t at = 0; (at = prompt.text().find(kOfTheRequest, at)) != std::string::npos; ++at) {
    require(prompt.any_from_request(at, 1), "the request's text stays marked");
  }
}

}  // namespace

Target template_target() {
  Seeds seeds = written_seeds("template");
  seeds.emplace_back(as_text(builtin_file("mame.jinja")));
  return {seeds, render_template};
}

}  // namespace shohin::fuzz
