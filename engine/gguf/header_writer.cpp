#include "gguf/header_writer.h"

#include <functional>
#include <numeric>

#include "platform/bytes.h"

namespace shohin::gguf {
namespace {

class Encoder {
 public:
  template <class Number>
  void put(Number number) {
    bytes_.resize(bytes_.size() + sizeof number);
    store_unaligned(bytes_.data() + bytes_.size() - sizeof number, number);
  }

  void put(const std::string& text) {
    put(uint64_t{text.size()});
    bytes_.insert(bytes_.end(), text.begin(), text.end());
  }

  template <class Element>
  void put(const std::vector<Element>& elements) {
    put_type(Element{});
    put(uint64_t{elements.size()});
    for (const Element& element : elements) put(element);
  }

  template <class T>
  void put_type(const T& /*example*/) {
    put(static_cast<uint32_t>(std::is_same_v<T, uint32_t>      ? ValueType::kU32
                              : std::is_same_v<T, int32_t>     ? ValueType::kI32
                              : std::is_same_v<T, float>       ? ValueType::kF32
                              : std::is_same_v<T, bool>        ? ValueType::kBool
                              : std::is_same_v<T, std::string> ? ValueType::kString
                                                               : ValueType::kArray));
  }

  std::vector<uint8_t> finish() {
    bytes_.resize(round_up(bytes_.size(), kDefaultAlignment));
    return std::move(bytes_);
  }

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace

size_t TensorSpec::weights() const { return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()); }
size_t TensorSpec::padded_bytes() const { return round_up(bytes(), kDefaultAlignment); }

std::vector<uint8_t> Header::serialize() const {
  Encoder out;
  for (const char letter : kMagic) out.put(letter);
  out.put(uint32_t{3});
  out.put(uint64_t{tensors.size()});
  out.put(uint64_t{values.size()});
  for (const auto& [key, entry] : values) {
    out.put(key);
    std::visit([&out](const auto& value) { out.put_type(value), out.put(value); }, entry);
  }
  uint64_t offset = 0;
  for (const TensorSpec& tensor : tensors) {
    out.put(tensor.name);
    out.put(static_cast<uint32_t>(tensor.shape.size()));
    for (const uint64_t length : tensor.shape) out.put(length);
    out.put(info(tensor.type).id);
    out.put(offset);
    offset += tensor.padded_bytes();
  }
  return out.finish();
}

size_t Header::data_bytes() const {
  size_t total = 0;
  for (const TensorSpec& tensor : tensors) total += tensor.padded_bytes();
  return total;
}

}  // namespace shohin::gguf
