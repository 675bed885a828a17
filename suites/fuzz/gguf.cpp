// Fuzzes the bytes of a GGUF file through everything that reads its header: the container, the model, the tokenizer and
// the server's settings.
#include "model/model.h"
#include "server/protocol/settings.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

void check_container(const gguf::File& file) {
  for (const gguf::Value& value : file.values()) {
    require(file.find(value.key()) == &value, "a key finds its value");
    require(!is_refused([&] { value.summary(); }), "every value has a summary");
    if (value.is_array()) is_refused([&] { require(value.strings().size() == value.count(), "no string is lost"); });
  }
  size_t total = 0;
  for (const gguf::Tensor& tensor : file.tensors()) {
    const Bytes whole = file.bytes();
    require(tensor.data.data() >= whole.data() + file.data_start(), "a tensor lies behind the header");
    require(tensor.data.data() + tensor.data.size() <= whole.data() + whole.size(), "a tensor lies in the file");
    require(tensor.rows() * tensor.row_bytes() == tensor.data.size(), "a tensor's rows fill its data");
    total += tensor.data.size();
  }
  require(total <= file.bytes().size(), "tensors lie apart");
}

void read_gguf(std::string_view input) {
  const auto file = std::make_shared<gguf::File>("input", bytes_of(input));
  check_container(*file);
  is_refused([&] { server::Settings::of_model(*file); });
  if (!file->tensors().empty()) {
    is_refused([&] { require(Model(file).tensor_bytes() <= input.size(), "a model is no larger than its file"); });
    return;
  }
  const Tokenizer tokenizer(*file);
  for (const Token token : tokenizer.encode_prompt("a <|im_end|>é")) {
    require(static_cast<size_t>(token) < tokenizer.size(), "a token is in the vocabulary");
  }
}

// Returns a file with this header, whose weights are all zero.
std::string file_with(const gguf::Header& header) {
  return std::string(as_text(header.serialize())).append(header.data_bytes(), '\0');
}

// The vocabulary is cut to two tokens, so that more mutations land in the rest of the file.
std::string model_file(const synth::Shape& shape) {
  gguf::Header header = synth::make_blueprint({.shape = shape}).header;
  std::erase_if(header.values, [](const auto& value) { return value.first.starts_with("tokenizer."); });
  header.values["tokenizer.ggml.tokens"] = std::vector<std::string>{"a", "b"};
  std::ranges::find(header.tensors, "token_embd.weight", &gguf::TensorSpec::name)->shape.back() = 2;
  return file_with(header);
}

}  // namespace

Target gguf_target() {
  synth::Shape rotated = minimal_shape("qwen35");
  rotated.hadamard_block = 32;
  synth::Shape stretched = minimal_shape("qwen3");
  stretched.yarn_context = 1024;
  gguf::Header vocabulary{synth::make_blueprint({.shape = minimal_shape("llama")}).header.values};
  vocabulary.values.erase("tokenizer.chat_template");
  Seeds seeds = {model_file(rotated), model_file(stretched), file_with(vocabulary)};
  for (const gguf::Type type : {gguf::Type::kQ2_0, gguf::Type::kQ2_0_G128}) {
    seeds.push_back(
        file_with({{{"general.alignment", 32U}, {"general.sampling.temp", 0.5F}, {"list", std::vector{1, -1}}},
                   {{"a", {128, 16}, type}, {"b", {2, 1, 1, 2}}, {"c", {128, 16}, type}}}));
  }
  return {seeds, read_gguf};
}

}  // namespace shohin::fuzz
