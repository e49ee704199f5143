#include "support/mapped_file.h"

#include <sys/mman.h>

#include "support/error.h"
#include "support/file.h"

namespace tilery {

MappedFile::MappedFile(const std::filesystem::path& path) : MappedFile(File::open(path)) {}

MappedFile::MappedFile(const File& file) {
  const size_t size = to_size(file.size());
  if (size == 0) return;  // mmap refuses an empty range
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (data == MAP_FAILED) throw invalid_input("cannot map '{}': {}", file.name(), last_system_error());
  bytes_ = {static_cast<const std::byte*>(data), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace tilery
