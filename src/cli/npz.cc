#include "cli/npz.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <set>

#include "cli/npy.h"
#include "support/crc32.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/zip_format.h"
#include "support/zip_reader.h"
#include "support/zip_writer.h"

namespace tilery::cli {
namespace {

using runtime::Tensor;

constexpr std::string_view kSuffix = ".npy";
// DEFLATE cannot do better, so a member that claims to is refused before any memory is set aside.
constexpr uint64_t kMaxCompressionRatio = 1032;

Tensor decompress(const ZipMember& member) {
  if (member.size / kMaxCompressionRatio > member.stored.size())
    throw invalid_input("its size is impossible");
  Tensor contents(DType::UInt8, std::array{static_cast<int64_t>(member.size)});
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(member.stored.data());
  stream.next_out = reinterpret_cast<Bytef*>(contents.bytes().data());
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    // zlib counts each step's bytes in 32 bits.
    stream.avail_in = std::min<uint64_t>(member.stored.size() - stream.total_in, UINT_MAX);
    stream.avail_out = std::min<uint64_t>(member.size - stream.total_out, UINT_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool is_complete = status == Z_STREAM_END && stream.total_out == member.size;
  inflateEnd(&stream);
  if (!is_complete) throw invalid_input("its compressed data is corrupt");
  return contents;
}

Tensor parse_array(Bytes file) {
  const NpyHeader header = parse_npy_header(file);
  const Bytes elements = file.subspan(header.size);
  if (const size_t needed = runtime::byte_count(header.dtype, header.shape); needed != elements.size()) {
    throw invalid_input("it has {} bytes of data, but its shape needs {}", elements.size(), needed);
  }
  const int element_size = size_in_bytes(header.dtype);
  std::vector<int64_t> strides;
  if (header.fortran_order && !elements.empty()) {
    int64_t stride = element_size;
    for (const int64_t size : header.shape) strides.push_back(std::exchange(stride, stride * size));
  }

  Tensor tensor(header.dtype, header.shape);
  std::byte* data = tensor.bytes().data();
  runtime::copy_dense({header.dtype, header.shape, const_cast<std::byte*>(elements.data()), strides}, data);
  if (header.big_endian) {
    for (size_t i = 0; i < elements.size(); i += element_size)
      std::reverse(data + i, data + i + element_size);
  }
  return tensor;
}

Tensor read_array(const ZipMember& member) {
  if (member.method != zip::kStored && member.method != zip::kDeflated) {
    throw unsupported("it is compressed with ZIP method {}, not with DEFLATE", member.method);
  }
  const Tensor decompressed = member.method == zip::kDeflated ? decompress(member) : Tensor();
  const Bytes contents = member.method == zip::kDeflated ? decompressed.bytes() : member.stored;
  if (crc32_of(contents) != member.crc) throw invalid_input("it is corrupt: its checksum does not match");
  return parse_array(contents);
}

std::vector<ZipMember> members_of(const MappedFile& file, const std::filesystem::path& path) {
  try {
    return read_zip(file.bytes());
  } catch (const Error& error) {
    throw invalid_input("'{}' is not a valid .npz file: {}", path.native(), error.what());
  }
}

}  // namespace

std::vector<NamedArray> read_npz(const std::filesystem::path& path) {
  const MappedFile file(path);
  std::vector<NamedArray> arrays;
  for (const ZipMember& member : members_of(file, path)) {
    const std::string name(
        member.name.substr(0, member.name.size() - (member.name.ends_with(kSuffix) ? kSuffix.size() : 0)));
    try {
      arrays.push_back({name, read_array(member)});
    } catch (const Error& error) {
      throw error.within(fmt::format("array '{}' in '{}'", name, path.native()));
    }
  }
  return arrays;
}

void write_npz(File& file, const std::vector<NamedArray>& arrays) {
  ZipWriter zip(file);
  std::set<std::string_view> written;
  for (const auto& [name, tensor] : arrays) {
    if (!written.insert(name).second) continue;
    zip.add(name + std::string(kSuffix), tensor.bytes(),
            bytes_of(make_npy_header(tensor.dtype(), tensor.shape())));
  }
  zip.finish();
}

}  // namespace tilery::cli
