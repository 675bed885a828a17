#pragma once

#include "vulkan/residents.h"

// A mixer's own work, between its two products, for a bucket of rows.
namespace shohin::vulkan {

QueryTile query_tile(const Residents& residents, size_t rows);

std::vector<Dispatch> deltanet_dispatches(const Residents& residents, const ResidentBlock& resident, size_t rows,
                                          const Destination& destination);
std::vector<Dispatch> attention_dispatches(const Residents& residents, const ResidentBlock& resident, size_t rows,
                                           const Destination& destination);

}  // namespace shohin::vulkan
