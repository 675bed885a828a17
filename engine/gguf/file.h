#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gguf/tensor.h"
#include "gguf/value.h"
#include "platform/files.h"

namespace shohin::gguf {

// A validated GGUF container. It knows the sizes and offsets of keys and tensors, but not what they mean.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  // Reads a file that is already in memory. The bytes must outlive this object.
  File(std::string name, Bytes bytes);

  const std::string& name() const { return name_; }
  Bytes bytes() const { return bytes_; }
  size_t data_start() const { return data_start_; }
  const std::vector<Value>& values() const { return values_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }

  const Value* find(std::string_view key) const;
  const Value& value(std::string_view key) const;
  int64_t integer_or(std::string_view key, int64_t absent) const;
  double real_or(std::string_view key, double absent) const;
  std::string_view string_or(std::string_view key, std::string_view absent) const;

  const Tensor* find_tensor(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;

  // Throws FileChanged if the file was truncated or modified after it was opened. release() and copy() do the same.
  void require_unchanged() const;
  // Frees the resident memory of a part that has been read. The part remains readable.
  void release(Bytes part) const;
  // Reads a part without using the memory mapping, which would make the neighbouring pages resident too.
  std::vector<uint8_t> copy(Bytes part) const;

  // Returns the result of `read`, and prefixes any Error from it with the file's name.
  template <class Function>
  auto naming_errors(const Function& read) const {
    try {
      return read();
    } catch (const Error& error) {
      require_unchanged();
      fail("{}: {}", name_, error.what());
    }
  }

 private:
  void parse();

  std::string name_;
  std::unique_ptr<MappedFile> mapping_;
  Bytes bytes_;
  size_t data_start_ = 0;
  std::vector<Value> values_;
  std::vector<Tensor> tensors_;
  std::map<std::string_view, size_t> value_index_;
  std::map<std::string_view, size_t> tensor_index_;
};

}  // namespace shohin::gguf
