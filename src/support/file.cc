#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/mapped_file.h"

namespace tilery {
namespace {

namespace fs = std::filesystem;

// The system would cut the name at the NUL, and so reach another file.
void refuse_nul(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos)
    throw invalid_input("a path cannot hold a NUL character");
}

Error write_error(std::string_view name) {
  return invalid_input("cannot write '{}': {}", name, last_system_error());
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Calls `create` on names beside `path` until one is free.
template <class Create>
fs::path claim_temporary_name(const fs::path& path, Create create) {
  static std::atomic<unsigned> counter;
  while (true) {
    fs::path name = folder_of(path) / fmt::format(".tilery-{}-{}.tmp", getpid(), counter++);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) throw write_error(path.native());
  }
}

}  // namespace

std::string last_system_error() { return std::generic_category().message(errno); }

File File::open(const fs::path& path) {
  refuse_nul(path);
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path.native());
  struct stat status{};
  if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0) {
    throw invalid_input("cannot open '{}': {}", path.native(), last_system_error());
  }
  if (!S_ISREG(status.st_mode)) {
    throw invalid_input("cannot read '{}': it is {}", path.native(),
                        S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  }
  return file;
}

File File::create(const fs::path& path) {
  refuse_nul(path);
  File file(::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666), path.native());
  if (file.descriptor() < 0) throw write_error(path.native());
  return file;
}

File File::in_memory(const std::string& name) {
  const int descriptor = memfd_create(name.c_str(), MFD_CLOEXEC);
  if (descriptor < 0) throw unsupported("cannot create a file in memory: {}", last_system_error());
  return {descriptor, name};
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string File::descriptor_path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0)
    throw invalid_input("cannot read '{}': {}", name_, last_system_error());
  return status.st_size;
}

void File::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw write_error(name_);
    bytes = bytes.subspan(written);
  }
}

void File::read_at(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw invalid_input("cannot read '{}': {}", name_, last_system_error());
    if (count == 0) throw invalid_input("cannot read '{}': it ends too soon", name_);
    into = into.subspan(count);
    offset += count;
  }
}

std::string File::contents() const {
  std::string text(static_cast<size_t>(size()), '\0');
  read_at(0, std::as_writable_bytes(std::span(text)));
  return text;
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path), file_(-1, path.native()) {
  refuse_nul(path);
  if (path.empty()) throw invalid_input("cannot write a file with an empty name");
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status)) throw invalid_input("cannot write '{}': it is a directory", path.native());

  // Renaming would replace /dev/null or a pipe, so their contents wait in memory instead.
  is_stream_ = fs::is_other(status);
  if (is_stream_) {
    file_ = File::in_memory("output");
    return;
  }
  // Replace what a symbolic link points to, not the link.
  if (fs::path target = fs::canonical(path, ignored); !target.empty()) path_ = std::move(target);

  // A file with no name vanishes even if the process is killed. Not every file system has them.
  int descriptor = open(folder_of(path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    temporary_ = claim_temporary_name(path_, [&](const char* name) {
      descriptor = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
      return descriptor >= 0;
    });
  }
  file_ = File(descriptor, path.native());
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (is_stream_) {
    File stream(open(path_.c_str(), O_WRONLY | O_CLOEXEC), path_.native());
    if (stream.descriptor() < 0) throw write_error(path_.native());
    stream.write(MappedFile(file_).bytes());
    return;
  }
  if (temporary_.empty()) {
    temporary_ = claim_temporary_name(path_, [&](const char* name) {
      return linkat(AT_FDCWD, file_.descriptor_path().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (rename(temporary_.c_str(), path_.c_str()) != 0) throw write_error(file_.name());
  temporary_.clear();
}

void write_file(const fs::path& path, Bytes contents) {
  AtomicFile output(path);
  output.file().write(contents);
  output.commit();
}

void write_file_and_folders(const std::filesystem::path& path, std::string_view contents) {
  std::error_code error;
  if (std::filesystem::create_directories(path.parent_path(), error); error)
    throw invalid_input("cannot make the folder '{}': {}", path.parent_path().string(), error.message());
  write_file(path, contents);
}

}  // namespace tilery
