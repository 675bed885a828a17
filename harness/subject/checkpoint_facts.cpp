#include "harness/subject/checkpoint_facts.h"

#include <set>

#include "harness/checkpoint/digest.h"
#include "harness/record/conditions.h"
#include "text/json.h"

namespace shohin {

results::Conditions checkpoint_facts(const std::filesystem::path& path, Progress& progress) {
  namespace fs = std::filesystem;
  if (!fs::exists(path)) fail("--checkpoint {}: no such file or folder", path.string());
  progress.say("hashing " + path.string());
  if (!fs::is_directory(path)) {
    const MappedFile file(path);
    return file_conditions({path.filename(), file.bytes().size(), checkpoint::sha256_of_file(file, progress)});
  }
  std::set<fs::path> weights;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    if (entry.path().extension() == ".safetensors") weights.insert(entry.path());
  }
  if (weights.empty()) fail("--checkpoint {} holds no .safetensors file", path.string());
  checkpoint::Identity identity{fs::canonical(path).filename()};
  std::string listing;
  for (const fs::path& file : weights) {
    const MappedFile opened(file);
    identity.sha256 = checkpoint::sha256_of_file(opened, progress);
    identity.bytes += opened.bytes().size();
    listing += fmt::format("{}  {}\n", identity.sha256, file.filename().string());
  }
  if (weights.size() > 1) identity.sha256 = checkpoint::sha256(bytes_of(listing));
  results::Conditions facts = file_conditions(identity);
  const Json config = fs::exists(path / "config.json")
                          ? try_parse_json(read_file(path / "config.json", size_t{16} << 20)).value_or(Json())
                          : Json();
  if (const Json& bits = member(member(config, "quantization"), "bits"); bits.is_number())
    facts["model.type"] = fmt::format("MLX {}-bit", to_text(bits));
  return facts;
}

}  // namespace shohin
