#include "gguf/file.h"

#include <bit>

namespace shohin::gguf {
namespace {

constexpr size_t kMaxEntries = 65536;
constexpr int64_t kMaxAlignment = 1 << 20;
constexpr uint32_t kBigEndianVersion3 = 3U << 24;

// Recognizes, by their first bytes, the files that people commonly mistake for a model.
std::string_view describe_other_content(std::string_view start) {
  if (start.empty()) return "it is empty";
  if (start.starts_with("version https://git-lfs")) return "it is a Git LFS pointer; fetch the file it points to";
  if (start.starts_with('<')) return "it looks like a web page, as a failed download leaves";
  if (start.size() > 9 && start.substr(8, 2) == "{\"") return "it looks like safetensors; use the model's GGUF file";
  return "it does not start with the bytes GGUF";
}

size_t read_count(Cursor& cursor, std::string_view what) {
  const auto count = cursor.number<uint64_t>();
  if (count > kMaxEntries) fail("corrupt: the header claims {} {}; the limit is {}", count, what, kMaxEntries);
  return count;
}

}  // namespace

File::File(const std::filesystem::path& path)
    : name_(path.string()), mapping_(std::make_unique<MappedFile>(path)), bytes_(mapping_->bytes()) {
  naming_errors([this] { parse(); });
}

File::File(std::string name, Bytes bytes) : name_(std::move(name)), bytes_(bytes) {
  naming_errors([this] { parse(); });
}

void File::parse() {
  if (!as_text(bytes_).starts_with(kMagic)) fail("not a GGUF file: {}", describe_other_content(as_text(bytes_)));
  Cursor cursor(bytes_);
  cursor.take(kMagic.size());
  const auto version = cursor.number<uint32_t>();
  if (version == kBigEndianVersion3) fail("big-endian GGUF files are not supported");
  if (version != 2 && version != 3) fail("GGUF version {} is not supported; versions 2 and 3 are", version);
  const size_t tensor_count = read_count(cursor, "tensors");
  const size_t key_count = read_count(cursor, "keys");

  for (size_t i = 0; i < key_count; ++i) {
    const std::string_view key = values_.emplace_back(Value::read(cursor)).key();
    if (!value_index_.emplace(key, i).second) fail("corrupt: key {} occurs twice", key);
  }
  for (size_t i = 0; i < tensor_count; ++i) {
    const std::string_view name = tensors_.emplace_back(read_tensor(cursor)).name;
    if (!tensor_index_.emplace(name, i).second) fail("corrupt: tensor {} occurs twice", name);
  }

  // OxiBonsai's converter also uses type id 42, but stores the scale at the end of each block. The sizes are the same,
  // so only the metadata reveals it.
  const Value* quantization = find("general.quantization_version");
  if (find("oxibonsai.quant_format") != nullptr ||
      (quantization != nullptr && quantization->is_string() && quantization->string() == "TQ2_0_G128")) {
    fail("written by OxiBonsai's converter in a layout of its own, which is not supported; use PrismML's file");
  }

  const int64_t alignment = integer_or("general.alignment", kDefaultAlignment);
  if (alignment <= 0 || alignment > kMaxAlignment || !std::has_single_bit(static_cast<size_t>(alignment))) {
    fail("corrupt: general.alignment is {}, not a power of two up to {}", alignment, kMaxAlignment);
  }
  data_start_ = round_up(cursor.position(), static_cast<size_t>(alignment));
  locate_tensors(tensors_, bytes_, data_start_, static_cast<size_t>(alignment));
}

const Value* File::find(std::string_view key) const {
  const auto found = value_index_.find(key);
  return found == value_index_.end() ? nullptr : &values_[found->second];
}

const Value& File::value(std::string_view key) const {
  const Value* found = find(key);
  if (found != nullptr) return *found;
  require_unchanged();
  fail("key {} is missing", key);
}

int64_t File::integer_or(std::string_view key, int64_t absent) const {
  const Value* found = find(key);
  return found != nullptr ? found->integer() : absent;
}

double File::real_or(std::string_view key, double absent) const {
  const Value* found = find(key);
  return found != nullptr ? found->real() : absent;
}

std::string_view File::string_or(std::string_view key, std::string_view absent) const {
  const Value* found = find(key);
  return found != nullptr ? found->string() : absent;
}

const Tensor* File::find_tensor(std::string_view name) const {
  const auto found = tensor_index_.find(name);
  return found == tensor_index_.end() ? nullptr : &tensors_[found->second];
}

const Tensor& File::tensor(std::string_view name) const {
  const Tensor* found = find_tensor(name);
  if (found != nullptr) return *found;
  require_unchanged();
  fail("tensor {} is missing", name);
}

void File::require_unchanged() const {
  if (mapping_) mapping_->require_unchanged();
}

std::vector<uint8_t> File::copy(Bytes part) const {
  return mapping_ ? mapping_->copy(part) : std::vector(part.begin(), part.end());
}

void File::release(Bytes part) const {
  if (mapping_) mapping_->release(part);
}

}  // namespace shohin::gguf
