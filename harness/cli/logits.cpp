#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "harness/cli/output_path.h"
#include "harness/hub/model_source.h"
#include "harness/parity/export_logits.h"
#include "platform/strings.h"
#include "results/table.h"
#include "text/tokenizer.h"

namespace shohin::cli {
namespace {

// Parses token ids that are separated by commas or spaces. They may be in brackets, as `tokenize` prints them.
std::vector<Token> parse_tokens(std::string_view text) {
  std::vector<Token> tokens;
  for (const std::string_view item : split(text, ",;[] \t\n")) {
    const auto id = parse_unsigned(item);
    if (!id || *id > INT32_MAX) fail("--tokens holds '{}', which is not a token id", item);
    tokens.push_back(static_cast<Token>(*id));
  }
  return tokens;
}

class Logits final : public Command {
 public:
  explicit Logits(CLI::App& program)
      : Command(program, "logits", "Write the f32 logits of every position as a NumPy file"), text_(flags()) {
    add_model(flags(), model_);
    flags().add_option("--tokens", tokens_, "Token ids, such as 1,2,3, instead of a text");
    flags().add_option("-o,--out", out_, "The .npy file to write")->required();
    flags().add_option("--blocks", sublayers_,
                       "With --backend reference, also write each sublayer's output to this .npy file");
    add_engine_flags(flags(), options_, &reference_);
    flags().add_flag("--exact", options_.exact, "Keep activations and the KV cache in f32");
  }

 private:
  int run(Progress& progress) override {
    if (text_.given() == (flags().count("--tokens") > 0)) fail("give one of --tokens, -p and --file");
    if (!sublayers_.empty() && !reference_) fail("--blocks needs --backend reference");
    const ModelSource source(model_, progress);
    for (const std::string& path : {out_, sublayers_}) {
      std::error_code absent;
      if (std::filesystem::equivalent(path, source.name(), absent)) fail("{} is the model itself", path);
      require_replaceable(path);
    }
    const Model model(source.open());
    const auto tokens = text_.given() ? Tokenizer(model.file()).encode_prompt(text_.read()) : parse_tokens(tokens_);
    if (reference_) {
      const size_t threads = threads_to_use(options_.threads);
      export_reference_logits(model, tokens, threads, out_, sublayers_, progress);
    } else {
      export_engine_logits(model, tokens, options_, out_, progress);
    }
    const size_t vocab_size = model.config().vocab_size;
    wants_json() ? print_json({{"path", out_}, {"positions", tokens.size()}, {"vocabulary", vocab_size}})
                 : print(fmt::format("{}: {} x {} logits\n", results::printable(out_), tokens.size(), vocab_size));
    return kPass;
  }

  TextInput text_;
  std::string model_;
  std::string tokens_;
  std::string out_;
  std::string sublayers_;
  bool reference_ = false;
  EngineOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_logits(CLI::App& program) { return std::make_unique<Logits>(program); }

}  // namespace shohin::cli
