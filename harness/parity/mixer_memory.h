#pragma once

#include "reference/model.h"
#include "runtime/engine.h"

// Converts the KV cache and the recurrent state between the engine's layout and the reference's.
namespace shohin::parity {

// Named vectors, such as "keys" or "state", each of which is compared separately.
using Parts = std::vector<std::pair<std::string_view, reference::Vector>>;

// Reads a sublayer's KV cache or recurrent state for a sequence of this length.
reference::Memory read_past(Engine& engine, size_t sublayer, size_t slot, size_t length);

// These two return what a sublayer wrote for the given positions, in the same order for the engine and the reference.
Parts written_by_engine(Engine& engine, size_t sublayer, size_t slot, size_t first_position, size_t count);
Parts written_by_reference(const Config& config, const reference::Memory& written);

reference::Vector flatten(const reference::Rows& rows);

}  // namespace shohin::parity
