#pragma once

#include "runtime/engine.h"
#include "server/protocol/parsed_request.h"

// The routes that generate nothing.
namespace shohin::server {

// The model and then its profiles.
Json list_models(const ServedModel& model, const Engine& engine, int64_t created);
Json describe_properties(const ServedModel& model, const Engine& engine);

Json tokenize(const ServedModel& model, const Fields& request);
Json detokenize(const ServedModel& model, const Fields& request);
Json apply_template(const ServedModel& model, const Fields& request);

}  // namespace shohin::server
