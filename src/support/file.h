#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "support/bytes.h"

namespace tilery {

// An open file. A failure is an InvalidInput error that names it.
class File {
 public:
  // A regular file, for reading.
  static File open(const std::filesystem::path& path);
  // A file that did not exist, for writing and reading.
  static File create(const std::filesystem::path& path);
  // A new, empty file that lives in memory and in no folder.
  static File in_memory(const std::string& name);

  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(name_, other.name_);
    return *this;
  }
  ~File();

  int descriptor() const { return descriptor_; }
  // The caller closes it.
  int release() { return std::exchange(descriptor_, -1); }
  const std::string& name() const { return name_; }
  // A path by which this process can open the file again, for as long as this object lives.
  std::string descriptor_path() const;
  uint64_t size() const;

  void write(Bytes bytes);
  void read_at(uint64_t offset, std::span<std::byte> into) const;
  std::string contents() const;

 private:
  int descriptor_;
  std::string name_;
};

// A file that appears at `path` whole or not at all: until `commit`, whatever was there stays untouched.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  File& file() { return file_; }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty while the file has no name
  File file_;
  bool is_stream_ = false;
};

// Writes `path` atomically.
void write_file(const std::filesystem::path& path, Bytes contents);
// The same, after making the folders that are missing.
void write_file_and_folders(const std::filesystem::path& path, std::string_view contents);
inline void write_file(const std::filesystem::path& path, std::string_view text) {
  // The same, after making the folders that are missing.
  void write_file_and_folders(const std::filesystem::path& path, std::string_view contents);
  write_file(path, bytes_of(text));
}

// The text for errno.
std::string last_system_error();

}  // namespace tilery
