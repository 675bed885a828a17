#pragma once

#include "results/run.h"

namespace shohin::results {

// One speed, measured here or claimed by someone else, with everything that decides whether it is comparable with
// another. Unknown fields are empty.
struct Figure {
  std::string id;      // A run's number, or c1, c2 and so on for the published ones.
  std::string origin;  // local, imported, vendor, community or claim
  std::string model;
  std::string format;
  std::string runtime;
  std::string backend;
  std::string hardware;
  std::string metric;  // Such as pp512, tg128@d4096, decode, decode_aggregate or ttft.
  double value = 0;
  std::string unit;
  Conditions method;  // Such as prompt_tokens and power_mode.
  std::string publisher;
  std::string source;
  std::string date;
  std::string note;

  bool less_is_better() const { return unit != "tok/s"; }
};

std::vector<Figure> figures_of(const Run& run);
// From the JSON of harness/compare/published.json.
std::vector<Figure> published_figures(std::string_view json);

// What a note such as "power mode 15W; 2048-token prompt; 512 generated" says of the method.
Conditions method_in(std::string_view note);

struct ModelName {
  std::string family;
  std::string format;
};
// Bonsai-27B-Q1_0.gguf is Bonsai-27B in Q1_0.
ModelName model_in_file_name(std::string_view path);

}  // namespace shohin::results
