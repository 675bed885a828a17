#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "harness/hub/model_source.h"
#include "text/tokenizer.h"

namespace shohin::cli {
namespace {

class Tokenize final : public Command {
 public:
  explicit Tokenize(CLI::App& program)
      : Command(program, "tokenize", "Print a text's token ids as a JSON array"), text_(flags()) {
    add_model(flags(), model_);
    flags().add_flag("--no-parse-special", controls_as_text_,
                     "Tokenize special tokens such as <|im_start|> as plain text");
  }

 private:
  int run(Progress& progress) override {
    const std::string text = text_.read();
    const Tokenizer tokenizer(*ModelSource(model_, progress).open());
    print_json(tokenizer.encode(text, controls_as_text_ ? Tokenizer::Controls::kAsText : Tokenizer::Controls::kParse));
    return kPass;
  }

  TextInput text_;
  std::string model_;
  bool controls_as_text_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tokenize(CLI::App& program) { return std::make_unique<Tokenize>(program); }

}  // namespace shohin::cli
