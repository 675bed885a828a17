#include "harness/lab/suite_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/checkpoint/digest.h"
#include "harness/common/builtin.h"
#include "platform/strings.h"
#include "server/protocol/fields.h"
#include "text/text_stream.h"

namespace shohin::lab {
namespace {

using server::Fields;

// Reads a list. A single value counts as a list of one.
Words list_in(const Fields& fields, const std::string& name, const Words& otherwise = {}) {
  const Json& given = fields.any(name);
  Words words;
  for (const Json& item : given) {
    if (given.is_object() || (!item.is_string() && !item.is_number()))
      fields.refuse(name, "must be a list of strings or numbers");
    words.push_back(item.is_string() ? item.get<std::string>() : fmt::format("{}", item.get<double>()));
  }
  return given.is_null() ? otherwise : words;
}

void add_words(Words& words, std::string_view text) {
  for (const std::string_view word : split(text, " ")) words.emplace_back(word);
}

// A list of words, or a string that is cut at its spaces. No shell sees either.
Words words_in(const Fields& fields, const std::string& name) {
  Words words;
  if (!fields.any(name).is_string()) return list_in(fields, name);
  add_words(words, fields.required_text(name));
  return words;
}

Words checks_in(const Fields& fields, const Words& known, const Words& usual) {
  Words checks = list_in(fields, "checks", usual);
  for (std::string& check : checks) {
    check = lowercase(trim(check));
    if (std::ranges::count(known, check) == 0)
      fields.refuse("checks", fmt::format("has '{}', which is none of {}", check, fmt::join(known, ", ")));
  }
  return checks;
}

// A NUL character would silently truncate a process's argument.
void require_no_nul(const Words& words) {
  for (const std::string& word : words) {
    if (word.find('\0') != std::string::npos)
      fail("{} has a zero character, which no argument can hold", to_text(word));
  }
}

void add_entry(SuiteFile& suite, Entry entry, const Fields& flags) {
  const Words more = words_in(flags, entry.arguments.front());
  entry.arguments.insert(entry.arguments.end(), more.begin(), more.end());
  entry.name = trim(entry.name);
  require_no_nul(entry.arguments);
  if (std::ranges::count(suite.entries, entry.name, &Entry::name) > 0)
    fail("it has the entry \"{}\" twice", entry.name);
  if (suite.entries.size() == SuiteFile::kMaxEntries)
    fail("it has more than the limit of {} entries", SuiteFile::kMaxEntries);
  suite.entries.push_back(std::move(entry));
}

void add_own_entries(SuiteFile& suite, const Fields& fields, const Fields& flags) {
  const Words checks = checks_in(fields, {"check", "verify", "parity", "tools", "bench", "load"}, {"check"});
  const Words placements = list_in(fields, "placements", {""});
  const Words depths = list_in(fields, "depths", {"0"});
  for (const std::string& model : list_in(fields, "models")) {
    if (std::ranges::count(checks, "verify") > 0) add_entry(suite, {"verify " + model, {"verify", "-m", model}}, flags);
    for (const std::string& placement : placements) {
      for (const std::string& check : checks) {
        const bool by_depth = check == "check" || check == "parity" || check == "bench";
        for (const std::string& depth : check == "verify" ? Words() : by_depth ? depths : Words{"0"}) {
          const std::string rest =
              fmt::format("{}{}", placement, depth != "0" ? (placement.empty() ? "-d " : " -d ") + depth : "");
          Entry entry{fmt::format("{} {} {}", check, model, rest), {check, "-m", model}};
          add_words(entry.arguments, rest);
          add_entry(suite, std::move(entry), flags);
        }
      }
    }
  }
}

void add_server_entries(SuiteFile& suite, const Fields& server, const Fields& flags) {
  const Entry::Server commands{server.required_text("url"), words_in(server, "start"), words_in(server, "stop")};
  for (const Words* command : {&commands.start, &commands.stop}) require_no_nul(*command);
  const std::string runtime = server.required_text("runtime");
  for (const std::string& check : checks_in(server, {"tools", "load"}, {"load"})) {
    Entry entry{fmt::format("{} {} {}", check, runtime, server.text("model").value_or("")),
                {check, "--url", commands.url, "--runtime", runtime},
                commands};
    // A server that is started here runs here.
    if (!commands.start.empty()) entry.arguments.emplace_back("--same-machine");
    for (const auto& [field, flag] :
         {std::pair("model", "-m"), {"checkpoint", "--checkpoint"}, {"api_key_env", "--api-key-env"}}) {
      if (const auto value = server.text(field)) entry.arguments.insert(entry.arguments.end(), {flag, *value});
    }
    if (const Json& extra = server.object("extra_body").json(); !extra.is_null())
      entry.arguments.insert(entry.arguments.end(), {"--extra-body", to_text(extra)});
    add_entry(suite, std::move(entry), flags);
  }
  server.refuse_unread();
}

SuiteFile suite_in(const Json& json) {
  constexpr double kWeek = 7 * 86400;
  if (!json.is_object()) fail("it is not a JSON object");
  const Fields fields(json);
  const Fields require = fields.object("require");
  const Fields flags = fields.object("flags");
  SuiteFile suite{.name = excerpt(fields.text("name").value_or("lab"), 200),
                  .sha256 = checkpoint::sha256(bytes_of(to_text(json))),
                  .power_mode = require.text("power_mode").value_or(""),
                  .needs_mains = require.flag("mains").value_or(false),
                  .cool_down_seconds = require.number("cool_down_seconds", 0, 86400).value_or(0),
                  .below_celsius = require.number("below_celsius", 0, 150),
                  .entry_seconds = fields.number("entry_seconds", 1, kWeek).value_or(4 * 3600),
                  .start_seconds = fields.number("start_seconds", 1, kWeek).value_or(600)};
  add_own_entries(suite, fields, flags);
  for (const Fields& server : fields.objects("servers", 100)) add_server_entries(suite, server, flags);
  for (const char* check : {"check", "verify", "parity", "tools", "bench", "load"}) words_in(flags, check);
  for (const Fields* read : {&fields, &require, &flags}) read->refuse_unread();
  if (suite.entries.empty()) fail("it has no entry; give models or servers");
  return suite;
}

}  // namespace

SuiteFile read_suite_file(const std::string& path) {
  const std::string name = lowercase(path);
  const bool built_in = (name == "jetson" || name == "mac") && !std::filesystem::is_regular_file(path);
  const std::string text =
      built_in ? std::string(as_text(builtin_file(name + ".json"))) : read_file(path, SuiteFile::kMaxBytes);
  try {
    return suite_in(parse_json(text));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace shohin::lab
