#include "harness/parity/kl_base.h"

#include <algorithm>
#include <cmath>

namespace shohin::parity {
namespace {

constexpr std::string_view kKlMagic = "_logits_";
constexpr size_t kKlHeaderBytes = kKlMagic.size() + 3 * sizeof(int32_t);

size_t record_bytes(size_t vocab_size) { return 2 * sizeof(float) + round_up(vocab_size, 2) * sizeof(uint16_t); }

bool is_kl_base(const FileHandle& file) {
  std::array<uint8_t, kKlMagic.size()> start{};
  if (file.size() >= start.size()) file.read_at(0, start);
  return as_text(start) == kKlMagic;
}

}  // namespace

void require_kl_base_replaceable(const std::filesystem::path& path, bool force) {
  if (!std::filesystem::exists(path)) return;
  if (!is_kl_base(FileHandle(path, FileHandle::Mode::kRead)))
    fail("{} exists and is not a KL base file, so it is not replaced", path.string());
  if (!force) fail("{} exists; add --kl-divergence to compare with it, or --force to replace it", path.string());
}

KlBaseWriter::KlBaseWriter(const std::filesystem::path& path, size_t chunk, size_t vocab_size,
                           std::span<const Token> tokens)
    : file_(path) {
  const size_t chunks = tokens.size() / chunk;
  require_disk_space(std::filesystem::absolute(path).parent_path(),
                     chunks * records_per_chunk(chunk) * record_bytes(vocab_size));
  file_.write(bytes_of(kKlMagic));
  file_.write(bytes_of(
      std::array{static_cast<int32_t>(chunk), static_cast<int32_t>(vocab_size), static_cast<int32_t>(chunks)}));
  file_.write(bytes_of(tokens));
}

void KlBaseWriter::add(const reference::Vector& log_probabilities) {
  const auto [min_value, max_value] = std::ranges::minmax(log_probabilities);
  const double low = std::max(min_value, max_value + kKlBaseFloor);
  const double scale = (max_value - low) / 65535;
  std::vector<uint16_t> steps(round_up(log_probabilities.size(), 2));
  for (size_t i = 0; i < log_probabilities.size(); ++i) {
    if (log_probabilities[i] > low) steps[i] = static_cast<uint16_t>(std::lround((log_probabilities[i] - low) / scale));
  }
  file_.write(bytes_of(std::array{static_cast<float>(scale), static_cast<float>(low)}));
  file_.write(bytes_of(steps));
}

KlBaseReader::KlBaseReader(const std::filesystem::path& path, size_t vocab_size)
    : file_(path, FileHandle::Mode::kRead), vocab_size_(vocab_size) {
  if (!is_kl_base(file_) || file_.size() < kKlHeaderBytes)
    fail("{} is not a KL base file of llama-perplexity", path.string());
  std::array<uint32_t, 3> sizes{};
  file_.read_at(kKlMagic.size(), {reinterpret_cast<uint8_t*>(sizes.data()), sizeof sizes});
  if (sizes[1] != vocab_size)
    fail("{} has a vocabulary of {}, and the model one of {}", path.string(), sizes[1], vocab_size);
  chunk_ = sizes[0];
  const size_t chunks = sizes[2];
  if (chunk_ < 4 || chunks == 0 || chunk_ * chunks > (size_t{1} << 24))
    fail("{} has {} chunks of {} tokens; the limit is 16,777,216 tokens", path.string(), chunks, chunk_);
  offset_ = kKlHeaderBytes + chunks * chunk_ * sizeof(Token);
  if (const size_t whole = offset_ + chunks * records_per_chunk(chunk_) * record_bytes(vocab_size);
      file_.size() != whole) {
    fail("{} has {} bytes where its header promises {}; it may be cut short", path.string(), file_.size(), whole);
  }
  tokens_.resize(chunks * chunk_);
  file_.read_at(kKlHeaderBytes, {reinterpret_cast<uint8_t*>(tokens_.data()), tokens_.size() * sizeof(Token)});
  if (std::ranges::any_of(tokens_, [&](Token token) { return static_cast<size_t>(token) >= vocab_size; }))
    fail("{} has a token outside its vocabulary", path.string());
}

reference::Vector KlBaseReader::next() {
  std::vector<uint8_t> record(record_bytes(vocab_size_));
  file_.read_at(std::exchange(offset_, offset_ + record.size()), record);
  const auto [scale, low] = load_unaligned<std::array<float, 2>>(record.data());
  reference::Vector row(vocab_size_);
  for (size_t i = 0; i < vocab_size_; ++i) row[i] = double{scale} * load_unaligned<uint16_t>(&record[8 + 2 * i]) + low;
  return row;
}

}  // namespace shohin::parity
