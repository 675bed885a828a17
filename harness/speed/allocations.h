#pragma once

#include <cstddef>

namespace shohin::speed {

// How often the calling thread has used operator new. Linking this replaces that operator.
size_t allocation_count();

}  // namespace shohin::speed
