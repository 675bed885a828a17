#include "results/compare/figure.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "results/statistics.h"
#include "results/words.h"

namespace shohin::results {
namespace {

bool all_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// Returns the fields that all figures of a run share, which is all but the metric, value and unit.
Figure figure_frame(const Run& run) {
  const auto either = [&](const char* name, const std::string& otherwise) {
    return run.known(name).empty() ? otherwise : run.known(name);
  };
  const ModelName named = model_in_file_name(either("model.catalogued_as", run.known("model.name")));
  const bool on_gpu = !run.known("gpu.name").empty();
  // A board's name says more than that of its GPU.
  const bool by_gpu = on_gpu && run.known("jetson.release").empty();
  Figure figure{
      .id = std::to_string(run.id),
      .origin = either("source.kind", "local"),
      .model = either("model.family", named.family) + (run.known("model.synthetic") == "true" ? " (synthetic)" : ""),
      .format = either("model.type", named.format),
      .runtime = run.conditions.contains("runtime.name") ? run.conditions.at("runtime.name") : "shohin",
      .backend = either("runtime.backend", run.known("engine.placement").empty() ? ""
                                           : on_gpu                              ? "Vulkan"
                                                                                 : "CPU"),
      .hardware = either("machine.hardware", run.known(by_gpu ? "gpu.name" : "machine.cpu")),
      .method = method_in(run.known("source.note")),
      .publisher = run.known("source.publisher"),
      .source = run.known("source.url"),
      .date = either("source.date", run.command == "import" ? "" : run.started.substr(0, 10)),
      .note = run.known("source.note")};
  for (const auto& [name, condition] :
       {std::pair("kv_type", "engine.kv_type"), {"power_mode", "power.mode"}, {"sha256", "model.sha256"}}) {
    if (!run.known(condition).empty()) figure.method[name] = run.known(condition);
  }
  // This is a Mac's default mode, which published figures never state.
  if (run.known("power.mode") == "normal") figure.method.erase("power_mode");
  if (figure.backend == "CPU" && !run.known("engine.threads").empty())
    figure.method["threads"] = run.known("engine.threads");
  if (on_gpu && run.known("engine.placement").find("cpu") != std::string::npos)
    figure.method["placement"] = run.known("engine.placement");
  return figure;
}

void add_figure(std::vector<Figure>& figures, Figure frame, std::string metric, double value, std::string unit) {
  frame.metric = std::move(metric);
  frame.value = value;
  frame.unit = std::move(unit);
  figures.push_back(std::move(frame));
}

void add_load_figures(std::vector<Figure>& figures, Figure frame, const Run& run, const Check& check) {
  for (const char* count : {"prompt_tokens", "output_tokens"}) {
    if (const auto values = check.values(count); !values.empty())
      frame.method[count] = fmt::format("{:.0f}", median(values));
  }
  if (!run.known("engine.context").empty()) frame.method["context"] = run.known("engine.context");
  if (check.name != "load.c1") {
    frame.method[check.name[5] == 'c' ? "streams" : "arrival_rate"] = check.name.substr(6);
    for (const double rate : check.values("throughput")) add_figure(figures, frame, "decode_aggregate", rate, "tok/s");
    return;
  }
  if (const auto gaps = check.values("tpot"); !gaps.empty())
    add_figure(figures, frame, "decode", 1 / median(gaps), "tok/s");
  if (const auto waits = check.values("ttft"); !waits.empty())
    add_figure(figures, frame, "ttft", 1e3 * median(waits), "ms");
}

}  // namespace

std::vector<Figure> figures_of(const Run& run) {
  std::vector<Figure> figures;
  const Figure common = figure_frame(run);
  for (const Check& check : run.checks) {
    if (check.verdict != Verdict::kPass || check.samples.empty()) continue;
    Figure frame = common;
    if (std::ranges::any_of(check.samples, &Sample::throttled)) frame.method["throttled"] = "yes";
    const Sample& first = check.samples.front();
    if (check.name.starts_with("bench.pp") || check.name.starts_with("bench.tg")) {
      std::string metric = check.name.substr(check.name.find('.') + 1);
      std::erase(metric, ' ');
      add_figure(figures, frame, metric, mean(check.values(first.metric)), "tok/s");
    } else if (check.name == "bench.energy") {
      add_figure(figures, frame, "energy_per_token", mean(check.values("energy_over_idle")), "mWh/token");
    } else if (check.name == "claim") {
      add_figure(figures, frame, first.metric, first.value, first.unit);
    } else if (check.name != "load.cached" && check.name.starts_with("load.") && check.name.size() > 6) {
      add_load_figures(figures, frame, run, check);
    }
  }
  return figures;
}

std::vector<Figure> published_figures(std::string_view json) {
  const auto document = nlohmann::json::parse(json);
  std::vector<Figure> figures;
  for (const auto& entry : document["figures"]) {
    const auto text = [&](const char* name) { return entry.value(name, ""); };
    const auto& source = document["sources"].at(entry["source"].get<size_t>());
    figures.push_back({text("id"), source["kind"], text("model"), text("format"), text("runtime"), text("backend"),
                       text("hardware"), text("metric"), entry["value"], text("unit"), method_in(text("note")),
                       source["publisher"], source["url"], text("date"), text("note")});
  }
  return figures;
}

Conditions method_in(std::string_view note) {
  Conditions method;
  std::vector<std::string> words = words_of(note);
  const size_t count = words.size();
  words.resize(count + 2);
  for (size_t i = 0; i < count; ++i) {
    const std::string& next = words[i + 1];
    const std::string two = next + " " + words[i + 2];
    if (words[i] == "power" && next == "mode") method["power_mode"] = words[i + 2];
    if (words[i] == "own" && next == "harness") method["harness"] = "its own";
    if (words[i] == "lossy") method["precision"] = "lossy";
    if (!all_digits(words[i])) continue;
    if (two.starts_with("token prompt")) method["prompt_tokens"] = words[i];
    if (next == "generated" || two == "greedy tokens" || two == "tokens each") method["output_tokens"] = words[i];
    if (next == "streams" || next == "threads" || next == "context") method[next] = words[i];
  }
  return method;
}

ModelName model_in_file_name(std::string_view path) {
  std::string_view name = path.substr(path.find_last_of("/\\") + 1);
  if (name.ends_with(".gguf")) name.remove_suffix(5);
  for (size_t dash = name.find('-'); dash != std::string_view::npos; dash = name.find('-', dash + 1)) {
    const std::string rest = key_of(name.substr(dash));
    const size_t digit = rest.find_first_of("0123456789");
    for (const std::string_view kind : {"q", "pq", "ptq", "tq", "iq", "f", "bf", "mlx"}) {
      if (digit != std::string::npos && rest.substr(0, digit) == kind)
        return {std::string(name.substr(0, dash)), std::string(name.substr(dash + 1))};
    }
  }
  return {std::string(name), ""};
}

}  // namespace shohin::results
