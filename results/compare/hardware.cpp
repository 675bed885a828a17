#include "results/compare/hardware.h"

#include <map>
#include <set>

#include "results/words.h"

namespace shohin::results {
namespace {

// GB/s, by the makers' data sheets. Where a chip has versions, this is the fastest.
std::optional<double> rated_bandwidth(const std::string& chip) {
  static const std::map<std::string, double> kRated = {
      {"m1", 68},         {"m1 pro", 200},     {"m1 max", 400},          {"m1 ultra", 800},
      {"m2", 100},        {"m2 pro", 200},     {"m2 max", 400},          {"m2 ultra", 800},
      {"m3", 100},        {"m3 pro", 150},     {"m3 max", 400},          {"m3 ultra", 819},
      {"m4", 120},        {"m4 pro", 273},     {"m4 max", 546},          {"m5", 153},
      {"m5 pro", 307},    {"m5 max", 614},     {"h100", 3350},           {"h200", 4800},
      {"a100", 2039},     {"l40s", 864},       {"rtx 3090", 936},        {"rtx 4090", 1008},
      {"rtx 5090", 1792}, {"rtx a5000", 768},  {"rtx pro 6000", 1792},   {"dgx spark", 273},
      {"arc b580", 456},  {"strix halo", 256}, {"jetson orin nano", 68}, {"jetson orin nano super", 102}};
  const auto found = kRated.find(chip);
  return found != kRated.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<double> bits_per_weight(const std::string& format) {
  for (const auto& [start, bits] : {std::pair("q10", 1.125),
                                    {"mlx1bit", 1.125},
                                    {"ptq10", 1.75},
                                    {"tq10", 1.6875},
                                    {"pq2", 2.125},
                                    {"q2", 2.125},
                                    {"tq2", 2.0625},
                                    {"mlx2bit", 2.125},
                                    {"q4", 4.5},
                                    {"mlx4bit", 4.25},
                                    {"q8", 8.5},
                                    {"f16", 16.0},
                                    {"bf16", 16.0}}) {
    if (key_of(format).starts_with(start)) return bits;
  }
  return std::nullopt;
}

// Reads the parameter count, in billions, from a model's name: 27 for Bonsai-27B.
std::optional<double> billions_in(const std::string& model) {
  for (size_t at = 0; at < model.size(); ++at) {
    if (model[at] < '0' || model[at] > '9' || (at > 0 && model[at - 1] != '-' && model[at - 1] != ' ')) continue;
    char* end = nullptr;
    const double count = std::strtod(&model[at], &end);
    if (*end == 'B' || *end == 'b') return count;
  }
  return std::nullopt;
}

}  // namespace

std::string chip_of(std::string_view hardware) {
  static const std::set<std::string> kNoise = {
      "nvidia", "geforce", "apple", "intel",     "amd",     "r",   "tm",          "gpu",       "cpu",       "processor",
      "gb",     "hbm3",    "sxm",   "blackwell", "macbook", "air", "engineering", "reference", "developer", "kit"};
  std::vector<std::string> kept;
  for (const std::string& word : words_of(hardware.substr(0, std::min(hardware.find(" ("), hardware.find('@'))))) {
    if (word == "gb" && !kept.empty()) kept.pop_back();
    if (!kNoise.contains(word) && !word.ends_with("gb")) kept.push_back(word);
  }
  return fmt::format("{}", fmt::join(kept, " "));
}

std::string bandwidth_doubt(const Figure& figure) {
  // An embedding that is not tied to the output head is never read in full. It is at most this share of a model.
  constexpr double kEmbeddingShare = 0.12;
  const auto rated = rated_bandwidth(chip_of(figure.hardware));
  const auto bits = bits_per_weight(figure.format);
  const auto billions = billions_in(figure.model);
  if (!rated || !bits || !billions || (figure.metric != "decode" && !figure.metric.starts_with("tg"))) return "";
  const double gigabytes = *billions * (1 - kEmbeddingShare) * *bits / 8;
  if (gigabytes * figure.value <= *rated) return "";
  return fmt::format(
      "above the bandwidth limit: {:.2f} GB per token or more needs {:.0f} GB/s, and the chip is rated {:.0f}",
      gigabytes, gigabytes * figure.value, *rated);
}

}  // namespace shohin::results
