#include "gguf/tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace shohin::gguf {
namespace {

constexpr size_t kMaxDimensions = 4;
constexpr size_t kMaxNameBytes = 256;
// These two limits ensure that no tensor's size or end offset can overflow.
constexpr size_t kMaxWeights = size_t{1} << 40;
constexpr size_t kMaxOffset = size_t{1} << 48;

bool holds_whole_blocks(const Tensor& tensor, Type type) { return tensor.columns() % info(type).block_weights == 0; }

// Returns whether, in this layout, each type-42 tensor would end exactly where the next tensor starts. The file's last
// tensor cannot be tested in this way.
bool spans_fit(const std::vector<Tensor*>& by_offset, Type layout, size_t alignment) {
  for (size_t i = 0; i < by_offset.size(); ++i) {
    const Tensor& tensor = *by_offset[i];
    if (tensor.type != Type::kQ2_0) continue;
    if (!holds_whole_blocks(tensor, layout)) return false;
    const size_t padded = round_up(encoded_bytes(layout, tensor.weights()), alignment);
    if (i + 1 < by_offset.size() && padded != by_offset[i + 1]->offset - tensor.offset) return false;
  }
  return true;
}

// Type id 42 is used for two layouts, with groups of 64 and of 128 weights, and no key says which one a file has. So
// the layout is inferred from the offsets. It would not be enough to test that the tensors fit in the file, because the
// layout with groups of 128 is always the smaller one.
Type layout_of_type_42(const std::vector<Tensor*>& by_offset, size_t data_bytes, size_t alignment) {
  std::vector<Type> layouts = {Type::kQ2_0, Type::kQ2_0_G128};
  std::erase_if(layouts, [&](Type layout) { return !spans_fit(by_offset, layout, alignment); });
  if (const Tensor& last = *by_offset.back(); last.type == Type::kQ2_0) {
    const bool settled = layouts.size() == 1;
    std::erase_if(layouts, [&](Type layout) {
      const size_t end = last.offset + encoded_bytes(layout, last.weights());
      // If only one layout is left and it runs past the end of the file, keep it, so that the error says "truncated".
      if (settled && data_bytes < end) return false;
      return data_bytes != end && data_bytes != round_up(end, alignment);
    });
  }
  if (layouts.empty()) fail("damaged: the offsets of its type-42 (Q2_0) tensors fit neither group 64 nor group 128");
  if (layouts.size() > 1) fail("ambiguous: its type-42 (Q2_0) tensors are too small to tell group 64 from group 128");
  return layouts.front();
}

}  // namespace

size_t Tensor::weights() const { return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()); }

Tensor read_tensor(Cursor& cursor) {
  Tensor tensor;
  tensor.name = cursor.string();
  if (tensor.name.size() > kMaxNameBytes) {
    fail("corrupt: a tensor's name has {} bytes; the limit is {}", tensor.name.size(), kMaxNameBytes);
  }
  const auto dimensions = cursor.number<uint32_t>();
  if (dimensions == 0 || dimensions > kMaxDimensions) {
    fail("corrupt: tensor {} has {} dimensions, not 1 to {}", tensor.name, dimensions, kMaxDimensions);
  }
  for (size_t i = 0; i < dimensions; ++i) {
    const auto length = cursor.number<uint64_t>();
    if (length == 0 || length > kMaxWeights / tensor.weights()) {
      fail("corrupt: tensor {} has a dimension of {}; a tensor holds 1 to 2^40 weights", tensor.name, length);
    }
    tensor.shape.push_back(length);
  }
  const auto id = cursor.number<uint32_t>();
  const auto types = all_types();
  const auto known = std::find_if(types.begin(), types.end(), [id](const TypeInfo& type) { return type.id == id; });
  if (known == types.end()) fail("tensor {} has the unsupported type id {}", tensor.name, id);
  tensor.type = known->type;
  if (!holds_whole_blocks(tensor, tensor.type)) {
    fail("{}: row length {} is not a multiple of the {} block size ({})", tensor.name, tensor.columns(), known->name,
         known->block_weights);
  }
  tensor.offset = cursor.number<uint64_t>();
  if (tensor.offset > kMaxOffset) fail("corrupt: tensor {} has the offset {}", tensor.name, tensor.offset);
  return tensor;
}

void locate_tensors(std::vector<Tensor>& tensors, Bytes file, size_t data_start, size_t alignment) {
  if (tensors.empty()) return;
  std::vector<Tensor*> by_offset;
  by_offset.reserve(tensors.size());
  for (Tensor& tensor : tensors) by_offset.push_back(&tensor);
  std::sort(by_offset.begin(), by_offset.end(), [](const Tensor* a, const Tensor* b) { return a->offset < b->offset; });

  if (std::any_of(tensors.begin(), tensors.end(), [](const Tensor& tensor) { return tensor.type == Type::kQ2_0; })) {
    const Type layout = layout_of_type_42(by_offset, file.size() - std::min(data_start, file.size()), alignment);
    for (Tensor& tensor : tensors) {
      if (tensor.type == Type::kQ2_0) tensor.type = layout;
    }
  }

  size_t end = 0;
  for (const Tensor* tensor : by_offset) {
    if (tensor->offset % alignment != 0) {
      fail("corrupt: the offset {} of tensor {} is not a multiple of {}", tensor->offset, tensor->name, alignment);
    }
    if (tensor->offset < end) fail("corrupt: tensor {} overlaps the one before it", tensor->name);
    end = tensor->offset + encoded_bytes(tensor->type, tensor->weights());
  }
  if (data_start + end > file.size()) {
    fail("truncated: its tensors end at byte {}, and the file has {}; download it again", data_start + end,
         file.size());
  }
  for (Tensor& tensor : tensors) {
    tensor.data = file.subspan(data_start + tensor.offset, encoded_bytes(tensor.type, tensor.weights()));
  }
}

}  // namespace shohin::gguf
