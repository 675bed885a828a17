#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shohin/error.h"

namespace shohin {

/// Where and how a model runs. Each field means the same as the command-line flag of the same name.
struct GeneratorOptions {
  /// "auto" uses a hardware GPU if there is one, "vulkan" requires a Vulkan device, and "cpu" uses only the CPU.
  std::string backend = "auto";
  /// A GPU's index, or a part of its name.
  std::string device;
  /// Placement rules such as "deltanet=cpu,attention=gpu", or "auto".
  std::string place;
  /// The number of CPU threads. 0 means one per performance core.
  size_t threads = 0;
  /// The size of the KV cache in tokens, shared by all calls and the prefix cache. 0 means 4,096, or the model's limit
  /// if that is lower.
  size_t context = 0;
  /// The number of calls that run together in one batch. Up to 128 more wait in a queue, and any further call throws.
  size_t parallel = 1;
  /// The memory for the prefix cache, which saves a conversation from prefilling its earlier turns again.
  size_t cache_bytes = size_t{512} << 20;
};

struct Message {
  /// "system", "user" or "assistant".
  std::string role;
  /// UTF-8 text. Text that looks like a control token is still treated as plain text.
  std::string content;
};

struct GenerationOptions {
  /// The most tokens to generate, including reasoning. The context size also limits this.
  size_t max_tokens = SIZE_MAX;
  /// 0 means greedy decoding, for which the next four fields have no effect.
  double temperature = 0;
  /// 0 keeps every token.
  size_t top_k = 40;
  double top_p = 1;
  double min_p = 0;
  uint64_t seed = 0;
  /// Whether a chat model reasons before it answers. If this is unset, the chat template decides.
  std::optional<bool> thinking;
  /// If this is not empty, the answer is JSON that conforms to this schema.
  std::string json_schema;
  /// Receives the answer as it is generated, in whole UTF-8 characters and on the calling thread. Return false to stop.
  std::function<bool(std::string_view piece)> on_text;
};

struct Generation {
  enum class Ending : uint8_t { kStop, kLength, kCancelled };

  std::string text;
  std::string reasoning;
  Ending ending = Ending::kStop;
  size_t prompt_tokens = 0;
  /// The number of prompt tokens that came from the prefix cache.
  size_t cached_tokens = 0;
  size_t generated_tokens = 0;
  double seconds_to_first_token = 0;
  /// The decode speed, which leaves out the first token.
  double tokens_per_second = 0;
};

/// A loaded model. Any number of threads may call it at once, and it must outlive those calls. Every function throws
/// Error for invalid input, and when the machine cannot do what was asked.
class __attribute__((visibility("default"))) Generator {
 public:
  explicit Generator(const std::filesystem::path& gguf_file, const GeneratorOptions& options = {});
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// Describes the devices, kernels and memory in use, in a few lines for display.
  std::string plan() const;

  /// Generates the assistant's next message, using the model's chat template.
  Generation chat(const std::vector<Message>& messages, const GenerationOptions& options = {}) const;
  /// Continues a prompt without a chat template. Text such as "<|im_start|>" is read as a control token.
  Generation complete(std::string_view prompt, const GenerationOptions& options = {}) const;

 private:
  struct Loaded;

  std::unique_ptr<Loaded> loaded_;
};

}  // namespace shohin
