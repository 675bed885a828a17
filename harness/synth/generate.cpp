#include "harness/synth/generate.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/synth/random_row.h"
#include "platform/files.h"
#include "platform/thread_pool.h"

namespace shohin::synth {
namespace {

void generate_matrix(const gguf::TensorSpec& tensor, const Filling& filling, uint64_t seed, ThreadPool& pool,
                     const std::function<void(Bytes)>& write) {
  constexpr size_t kPieceRows = 4096;
  constexpr size_t kTaskRows = 64;
  const size_t columns = tensor.shape.front();
  const size_t rows = tensor.weights() / columns;
  const size_t row_bytes = gguf::encoded_bytes(tensor.type, columns);
  std::vector<uint8_t> piece;
  for (size_t first = 0; first < rows; first += kPieceRows) {
    const size_t count = std::min(kPieceRows, rows - first);
    piece.resize(count * row_bytes);
    pool.for_each(ceil_div(count, kTaskRows), [&](size_t task, size_t) {
      Random random(seed, tensor.name, first + task * kTaskRows);
      for (size_t i = task * kTaskRows; i < std::min(count, (task + 1) * kTaskRows); ++i) {
        const bool outlier = std::count(filling.outlier_rows.begin(), filling.outlier_rows.end(), first + i) != 0;
        write_random_row(tensor.type, columns, filling.rms * (outlier ? kOutlierGain : 1), random,
                         &piece[i * row_bytes]);
      }
    });
    write(piece);
  }
}

}  // namespace

void generate(const Blueprint& blueprint, size_t threads, const std::function<void(Bytes)>& write) {
  ThreadPool pool(threads);
  write(blueprint.header.serialize());
  for (size_t i = 0; i < blueprint.fillings.size(); ++i) {
    const gguf::TensorSpec& tensor = blueprint.header.tensors[i];
    const Filling& filling = blueprint.fillings[i];
    if (filling.values.empty()) {
      generate_matrix(tensor, filling, blueprint.seed, pool, write);
    } else {
      write(bytes_of(filling.values));
    }
    write(std::vector<uint8_t>(tensor.padded_bytes() - tensor.bytes()));
  }
}

size_t write_file(const Blueprint& blueprint, const std::filesystem::path& path, size_t threads, Progress& progress) {
  const size_t total = blueprint.header.data_bytes();
  AtomicFile file(path);
  require_disk_space(std::filesystem::absolute(path).parent_path(), total);
  size_t written = 0;
  generate(blueprint, threads, [&](Bytes bytes) {
    file.write(bytes);
    written += bytes.size();
    progress.tick(fmt::format("synth: {} of {}", format_bytes(written), format_bytes(total)));
  });
  file.commit();
  return written;
}

}  // namespace shohin::synth
