#pragma once

#include "text/json.h"

namespace shohin::tools {

// One reply of the model.
struct Step {
  // As in BFCL's answers: for each call {NAME: {PARAMETER: [allowed values]}}, where "" allows leaving it out.
  Json calls = Json::array();
  std::vector<std::string> results;  // What those calls return, if the conversation goes on.
};

struct Case {
  std::string id;
  Json messages;
  Json tools;
  std::vector<Step> steps;
  std::vector<std::string> answer_has;  // The last reply holds one of these, in any letter case.
  Json exact_reply;                     // If set, the reply must equal this, and the expected calls are not used.
};

struct Suite {
  static constexpr size_t kMaxFileBytes = size_t{64} << 20;
  static constexpr size_t kMaxFolderBytes = size_t{256} << 20;

  std::string name;
  std::string sha256;
  std::vector<Case> cases;
  bool exact = false;  // If set, a wrong reply is the engine's fault.
};

// `shohin`, `mame`, or one of BFCL's question files or a folder of them.
Suite load_suite(const std::string& name);
Suite load_bfcl(const std::string& path);

}  // namespace shohin::tools
