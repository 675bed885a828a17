#pragma once

#include "text/jinja/value.h"

namespace shohin::jinja {

using Builtin = Value (*)(const Value& subject, const Arguments& arguments);

// Each is null for a name that is not supported.
Builtin find_filter(std::string_view name);
Builtin find_test(std::string_view name);
Builtin find_method(std::string_view name);

// namespace, range and raise_exception.
Members global_functions();

}  // namespace shohin::jinja
