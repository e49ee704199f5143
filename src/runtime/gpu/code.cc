#include "runtime/gpu/code.h"

#include "runtime/codec.h"

namespace tilery::runtime {
namespace {

constexpr BinaryFormat kGpuCodeFormat{"the GPU code", "TLYG", kGpuCodeVersion};
constexpr int64_t kMostArguments = 4096;

}  // namespace

auto fields_of(RecordOf<GpuImage> auto& image) { return std::tie(image.contents, image.portable); }
auto fields_of(RecordOf<Grid> auto& grid) {
  return std::tie(grid.name, grid.image, grid.threads, grid.shared_bytes, grid.buffer_count,
                  grid.scalar_count);
}
auto fields_of(RecordOf<GpuCode> auto& code) {
  return std::tie(code.kind, code.architecture, code.types, code.largest_buffer, code.images, code.grids);
}

std::string serialize(const GpuCode& code) { return encode(kGpuCodeFormat, code); }

GpuCode parse_gpu_code(Bytes bytes) {
  auto code = decode<GpuCode>(kGpuCodeFormat, bytes);
  const auto is_count = [](int64_t count) { return count >= 0 && count <= kMostArguments; };
  for (const Grid& grid : code.grids) {
    if (grid.image < 0 || grid.image >= std::ssize(code.images) || grid.threads < 1 ||
        grid.shared_bytes < 0 || !is_count(grid.buffer_count) || !is_count(grid.scalar_count)) {
      throw invalid_model("the GPU code is malformed: a number of the grid '{}' is out of range", grid.name);
    }
  }
  return code;
}

}  // namespace tilery::runtime
