#include "backend/gpu/source/dialect.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tilery::gpu {
namespace {

using Array = Interface::Array;
using fmt::format;

constexpr std::string_view kCudaPrelude =
#include "cuda_prelude.txt.inc"
    ;
constexpr std::string_view kHipPrelude =
#include "hip_prelude.txt.inc"
    ;
constexpr std::string_view kOpenClPrelude =
#include "opencl_prelude.txt.inc"
    ;
constexpr std::string_view kGlslPrelude =
#include "glsl_prelude.txt.inc"
    ;
constexpr std::string_view kSyclPrelude =
#include "sycl_prelude.txt.inc"
    ;

std::string_view constness(const Array& buffer) { return buffer.is_written ? "" : "const "; }

template <class Spell>
std::string parameters(const Interface& interface, Spell spell_buffer) {
  std::vector<std::string> all;
  for (const Array& buffer : interface.buffers) all.push_back(spell_buffer(buffer));
  for (const std::string& scalar : interface.scalars) all.push_back("i64 " + scalar);
  return comma_list(all, std::identity());
}

// CUDA's and HIP's preludes define the two capitalised words.
std::string wrap_cuda(const Interface& interface, const std::string& body) {
  std::string text =
      format("KERNEL({}) {}({}) {{\n", interface.threads, interface.name,
             parameters(interface, [](const Array& buffer) {
               return format("{}{}* __restrict__ {}", constness(buffer), buffer.type, buffer.name);
             }));
  for (const Array& array : interface.shared)
    text += format("  SHARED {} {}[{}] ALIGNED;\n", array.type, array.name, array.count);
  return text + body + "}\n";
}

std::string wrap_opencl(const Interface& interface, const std::string& body) {
  std::string text = format("kernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid {}({}) {{\n",
                            interface.threads, interface.name, parameters(interface, [](const Array& buffer) {
                              return format("global char* {0}_memory, ulong {0}_offset", buffer.name);
                            }));
  for (const Array& buffer : interface.buffers)
    text += format("  global {0}{1}* restrict {2} = (global {0}{1}*)({2}_memory + {2}_offset);\n",
                   constness(buffer), buffer.type, buffer.name);
  for (const Array& array : interface.shared)
    text += format("  local {} {}[{}] ALIGNED;\n", array.type, array.name, array.count);
  return text + body + "}\n";
}

// Scalars come in halves, so that a device without int64 can take the low ones.
std::string wrap_glsl(const Interface& interface, const std::string& body) {
  std::string text = format("layout(local_size_x = {}) in;\n", interface.threads);
  for (size_t i = 0; i < interface.buffers.size(); ++i) {
    const Array& buffer = interface.buffers[i];
    text += format("layout(std430, binding = {0}) {1}buffer Buffer{0} {{ {2} {3}[]; }};\n", i,
                   buffer.is_written ? "" : "readonly ", buffer.type, buffer.name);
  }
  text += "layout(push_constant) uniform Scalars {\n  uvec2 blocks;\n";
  for (const std::string& scalar : interface.scalars) text += format("  uvec2 {};\n", scalar);
  text += "};\n";
  for (const Array& array : interface.shared)
    text += format("shared {} {}[{}];\n", array.type, array.name, array.count);
  return text + "void main() {\n  if (block_id >= blocks.x) return;\n" + body + "}\n";
}

std::string wrap_sycl(const Interface& interface, const std::string& body) {
  std::string text = format(
      "LAUNCHER {}(sycl::queue* queue, sycl::event* done, i64 blocks, void* const* buffers, const i64* "
      "scalars) {{\n",
      interface.name);
  for (size_t i = 0; i < interface.buffers.size(); ++i) {
    const Array& buffer = interface.buffers[i];
    text += format("  auto* {} = static_cast<{}{}*>(buffers[{}]);\n", buffer.name, constness(buffer),
                   buffer.type, i);
  }
  for (size_t i = 0; i < interface.scalars.size(); ++i)
    text += format("  const i64 {} = scalars[{}];\n", interface.scalars[i], i);
  text += format(
      "  *done = queue->parallel_for(sycl::nd_range<1>(blocks * {0}, {0}), [=](sycl::nd_item<1> item) "
      "[[sycl::reqd_work_group_size({0})]] {{\n",
      interface.threads);
  for (const Array& array : interface.shared)
    text += format("  {0}* {1} = shared_array({0}, {2});\n", array.type, array.name, array.count);
  return text + body + "  });\n}\n";
}

constexpr std::array kDialects{
    Dialect{.kind = "cuda",
            .extension = "cu",
            .binary_extension = "cubin",
            .prelude = kCudaPrelude,
            .wrap = wrap_cuda,
            .has_math_library = true,
            .converts_float16 = true},
    Dialect{.kind = "rocm",
            .extension = "hip",
            .binary_extension = "hsaco",
            .prelude = kHipPrelude,
            .wrap = wrap_cuda,
            .converts_float16 = true},
    Dialect{.kind = "opencl",
            .extension = "cl",
            .prelude = kOpenClPrelude,
            .wrap = wrap_opencl,
            .has_math_library = true},
    // GLSL's own functions have loose bounds, and are undefined for many arguments.
    Dialect{.kind = "vulkan",
            .extension = "comp",
            .binary_extension = "spv",
            .prelude = kGlslPrelude,
            .wrap = wrap_glsl,
            .language = {.float64_suffix = "lf", .has_short_indices = true, .hidden_zero = "blocks.y"}},
    Dialect{.kind = "sycl",
            .extension = "cpp",
            .prelude = kSyclPrelude,
            .wrap = wrap_sycl,
            .has_math_library = true},
};

}  // namespace

const Dialect& dialect_of(std::string_view kind) {
  const auto found = std::ranges::find(kDialects, kind, &Dialect::kind);
  TILERY_ASSERT(found != kDialects.end());
  return *found;
}

std::string file_of(const Dialect& dialect, const std::string& functions) {
  return format("{}\n// Kernels\n\n{}", dialect.prelude, functions);
}

}  // namespace tilery::gpu
