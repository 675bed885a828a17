// For test_templates.py: reads a JSON list of cases on standard input, and prints each one's text or error.
#include <iostream>

#include "harness/common/builtin.h"
#include "text/chat_template.h"
#include "text/openai_messages.h"

namespace {

using Json = nlohmann::ordered_json;

Json render(const shohin::gguf::File& mame, const Json& given) {
  try {
    const shohin::Chat chat{shohin::read_openai_messages(given.at("messages")), given.at("tools"), "",
                            given.at("variables"), given.at("prompt")};
    return {{"text", shohin::ChatTemplate(mame, given.at("template").get<std::string>()).render(chat).text()}};
  } catch (const shohin::Error& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace

int main() try {
  const shohin::gguf::File mame("mame", shohin::builtin_file("mame-Q1_0.gguf"));
  Json results = Json::array();
  for (const Json& given : Json::parse(std::cin)) results.push_back(render(mame, given));
  std::cout << results;
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
