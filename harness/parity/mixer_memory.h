#pragma once

#include "reference/model.h"
#include "runtime/engine.h"

// Between the engine's form of a mixer's memory and the reference's.
namespace shohin::parity {

// Named runs of values, to be compared one by one.
using Parts = std::vector<std::pair<std::string_view, reference::Vector>>;

// What a block holds for a sequence of this length.
reference::Memory read_past(Engine& engine, size_t sublayer, size_t slot, size_t length);

// What a block wrote for these positions, from either side in the same order.
Parts written_by_engine(Engine& engine, size_t sublayer, size_t slot, size_t first_position, size_t count);
Parts written_by_reference(const Config& config, const reference::Memory& written);

reference::Vector flatten(const reference::Rows& rows);

}  // namespace shohin::parity
