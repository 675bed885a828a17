#pragma once

#include "harness/common/progress.h"
#include "harness/subject/answer.h"
#include "results/run.h"
#include "runtime/plan.h"

namespace shohin {

// The system under test, which answers chat completions: another server, Shohin's own, or the reference. Several
// threads may use it at once.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  // The body needs no `model`. The request is given up as soon as `give_up` says so.
  virtual Answer chat(Json body, const std::function<bool()>& give_up) const = 0;

  // The conditions of the machine that answers.
  results::Conditions conditions;
};

struct EndpointOptions {
  std::string url;
  std::string model;  // By default the first that the server lists.
  std::string key_variable = "SHOHIN_API_KEY";
  std::string key;         // For a server that we started, in place of that variable.
  std::string extra_body;  // A JSON object.
  std::string runtime;
  std::string checkpoint;
  bool same_machine = false;
  size_t silence_seconds = 600;
};

struct SubjectOptions {
  EndpointOptions endpoint;  // If this has a URL, the fields below are not used.
  std::string model = "mame";
  std::string template_file;
  EngineOptions engine;
  bool reference = false;
};

// `streams` requests of `tokens` each should fit at once, unless the user has chosen a context.
std::unique_ptr<Subject> open_subject(const SubjectOptions& options, size_t streams, size_t tokens, Progress& progress);
// Starts Shohin's server on a private loopback port. The model must outlive it.
std::unique_ptr<Subject> serve_privately(const Model& model, EngineOptions options, size_t streams, size_t tokens,
                                         std::string_view template_source, Progress& progress);
std::unique_ptr<Subject> open_reference_subject(const Model& model, size_t threads, std::string_view template_source);

}  // namespace shohin
