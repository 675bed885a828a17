#pragma once

#include <string>

#include "gguf/file.h"
#include "harness/common/progress.h"

namespace shohin::checkpoint {

// All in lower-case hexadecimal.
std::string sha256(Bytes bytes);
// Of the file as it was opened, whatever has its name by now.
std::string sha256_of_file(const MappedFile& file, Progress& progress);
// `after_piece` is called with each part of the file that has been read, and may throw to stop.
std::string sha256_of_file(const gguf::File& file, Progress& progress,
                           const std::function<void(Bytes)>& after_piece = {});
// The name that Git gives the file's content, which a hub uses for files that are not in large-file storage.
std::string git_blob_id_of_file(const MappedFile& file, Progress& progress);

bool is_hex(std::string_view text, size_t digits);

}  // namespace shohin::checkpoint
