#pragma once

#include <filesystem>

#include "harness/common/progress.h"
#include "runtime/plan.h"

// Logits of every position as a NumPy file of [position][token], for outside tools.
namespace shohin {

// If `sublayers` is not empty, that file receives what each sublayer before the head adds to the residual stream, as
// [sublayer][position][hidden_size].
void export_reference_logits(const Model& model, std::span<const Token> tokens, size_t threads,
                             const std::filesystem::path& out, const std::filesystem::path& sublayers,
                             Progress& progress);
void export_engine_logits(const Model& model, std::span<const Token> tokens, EngineOptions options,
                          const std::filesystem::path& out, Progress& progress);

}  // namespace shohin
