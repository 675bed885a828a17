// Fuzzes the suite file of `shohin lab`. The file is only parsed; nothing that it names is run or contacted.
#include <fstream>
#include <set>

#include "harness/lab/suite_file.h"
#include "platform/temporary_folder.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

void read_suite(std::string_view text) {
  static const TemporaryFolder folder;
  std::filesystem::remove(folder / "suite.json");
  std::ofstream(folder / "suite.json", std::ios::binary) << text;
  const lab::SuiteFile suite = lab::read_suite_file(folder / "suite.json");
  require(is_utf8(suite.name), "a suite's name can be stored as text");
  std::set<std::string> names;
  for (const lab::Entry& entry : suite.entries) {
    require(names.insert(entry.name).second, "entries have their own names");
    for (const std::string& word : entry.arguments) {
      require(word.find('\0') == std::string::npos, "an argument reaches its process whole");
    }
  }
}

}  // namespace

Target lab_target() { return {written_seeds("lab"), read_suite}; }

}  // namespace shohin::fuzz
