#include <nlohmann/json.hpp>

#include "gguf/file.h"
#include "harness/cli/flags.h"
#include "harness/synth/generate.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

class Synth final : public Command {
 public:
  explicit Synth(CLI::App& program) : Command(program, "synth", "Write a seeded random model of a published shape") {
    std::string shapes;
    for (const synth::Shape& shape : synth::shapes()) shapes.append(shapes.empty() ? "" : ", ").append(shape.name);
    flags().add_option("out", out_, "The file to write")->required();
    flags().add_option("--shape", shape_, "The model's shape: " + shapes)->capture_default_str();
    flags().add_option("--type", type_,
                       "The weight type, such as q1_0, q2_0, q2_0_g128, pq2_0 or q4_k; by default the published one");
    add_count(flags(), "--layers", options_.num_layers, 1, SIZE_MAX,
              "The number of layers, if fewer than the shape has");
    add_count(flags(), "-s,--seed", seed_, 0, SIZE_MAX, "The random seed; the same seed gives the same file");
    flags().add_flag("--outliers", options_.outliers, "Make a few activation channels 100 times as large as the rest");
    flags().add_flag("--mtp", options_.mtp, "Add a multi-token prediction (MTP) layer");
    flags().add_flag("--force", force_, "Replace a file that synth did not write");
    add_threads(flags(), threads_);
  }

 private:
  bool would_replace_other_file() const {
    try {
      return std::filesystem::exists(out_) && std::filesystem::file_size(out_) > 0 &&
             gguf::File(out_).find(synth::kSyntheticKey) == nullptr;
    } catch (const std::runtime_error&) {
      return true;
    }
  }

  int run(Progress& progress) override {
    options_.shape = synth::shape_named(shape_);
    options_.seed = seed_;
    if (!type_.empty()) options_.type = synth::type_named(type_);
    if (!force_ && would_replace_other_file())
      fail("{} exists and is not a synthetic model; --force replaces it", out_);
    const size_t threads = threads_to_use(threads_);
    const size_t bytes = synth::write_file(synth::make_blueprint(options_), out_, threads, progress);
    wants_json() ? print_json({{"path", out_}, {"bytes", bytes}})
                 : print(fmt::format("{}: {}\n", results::printable(out_), format_bytes(bytes)));
    return kPass;
  }

  std::string out_;
  std::string shape_ = "27b";
  std::string type_;
  size_t seed_ = 0;
  size_t threads_ = 0;
  bool force_ = false;
  synth::Options options_;
};

}  // namespace

std::unique_ptr<Command> make_synth(CLI::App& program) { return std::make_unique<Synth>(program); }

}  // namespace shohin::cli
