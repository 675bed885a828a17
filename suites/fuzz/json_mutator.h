#pragma once

#include <map>
#include <random>

#include "suites/fuzz/target.h"
#include "text/json.h"

namespace shohin::fuzz {

// Mutates one value in a line that ends with a JSON object. Mutating bytes instead would seldom produce valid JSON.
class JsonMutator {
 public:
  explicit JsonMutator(const Seeds& seeds);

  // Returns an empty string if the line that it picked has no such object.
  std::string mutate(std::string_view text, unsigned seed) const;

 private:
  void change(Json& value, const std::string& key, std::minstd_rand& random) const;

  std::map<std::string, std::vector<Json>> known_;  // The values that the seeds have under each key.
};

}  // namespace shohin::fuzz
