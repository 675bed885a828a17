#pragma once

#include <string>

#include "gguf/file.h"
#include "harness/common/progress.h"

namespace shohin::checkpoint {

// All hashes are returned in lower-case hexadecimal.
std::string sha256(Bytes bytes);
// Hashes the file that was opened, even if another file has since replaced it at that path.
std::string sha256_of_file(const MappedFile& file, Progress& progress);
// `after_piece` is called with each part of the file that has been read, and may throw to stop.
std::string sha256_of_file(const gguf::File& file, Progress& progress,
                           const std::function<void(Bytes)>& after_piece = {});
// The name that Git gives the file's content, which a hub uses for files that are not in large-file storage.
std::string git_blob_id_of_file(const MappedFile& file, Progress& progress);

bool is_hex(std::string_view text, size_t digits);

}  // namespace shohin::checkpoint
