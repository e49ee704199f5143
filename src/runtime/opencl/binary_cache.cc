#include "runtime/opencl/binary_cache.h"

#include "support/cache_folder.h"
#include "support/crc32.h"
#include "support/error.h"
#include "support/file.h"

namespace tilery::runtime::opencl {
namespace {

constexpr int kVersion = 1;
// A key has one place, and replaces what was there. So tuning cannot fill the disk.
constexpr uint32_t kPlaces = 1024;

// Empty if there is no cache folder.
std::filesystem::path path_of(std::string_view key) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return {};
  return folder / fmt::format("opencl/{:03x}.bin", crc32_of(bytes_of(key)) % kPlaces);
}

// Drivers crash on damaged binaries, so an entry has a checksum.
std::string header_of(std::string_view key, std::string_view binary) {
  return fmt::format("tilery opencl {} {:08x} {}\n{}", kVersion, crc32_of(bytes_of(binary)), key.size(), key);
}

}  // namespace

std::optional<std::string> cached_binary(std::string_view key) {
  try {
    const std::string entry = File::open(path_of(key)).contents();
    const size_t header_size = header_of(key, "").size();
    if (entry.size() <= header_size) return std::nullopt;
    std::string binary = entry.substr(header_size);
    if (!entry.starts_with(header_of(key, binary))) return std::nullopt;
    return binary;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void cache_binary(std::string_view key, std::string_view binary) {
  const std::filesystem::path path = path_of(key);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  try {
    write_file(path, header_of(key, binary).append(binary));
  } catch (const Error&) {
    return;  // the next process builds it again
  }
}

}  // namespace tilery::runtime::opencl
