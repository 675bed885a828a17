#pragma once

#include "text/json.h"

namespace shohin {

// For a template that knows nothing of tools: explains them in the system message, and writes earlier calls and their
// results into the content, in the JSON form. The messages have string contents and parsed arguments.
Json with_tools_as_text(const Json& messages, const Json& tools);

}  // namespace shohin
