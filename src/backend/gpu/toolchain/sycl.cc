// SYCL to a shared library, with one run of DPC++.

#include <algorithm>

#include "backend/gpu/toolchain/toolchain.h"
#include "runtime/sycl/dpcpp.h"
#include "support/error.h"
#include "support/file.h"
#include "support/temporary_folder.h"

namespace tilery::gpu {
namespace {

std::vector<std::string> target_options(const std::string& vendor, const std::string& architecture) {
  // SPIR-V, which the device's driver finishes.
  if (vendor == "intel") return {"-fsycl-targets=spir64"};
  std::vector<std::string> options{vendor == "amd" ? "-fsycl-targets=amdgcn-amd-amdhsa"
                                                   : "-fsycl-targets=nvptx64-nvidia-cuda"};
  if (!architecture.empty())
    options.insert(options.end(), {"-Xsycl-target-backend", "--offload-arch=" + architecture});
  return options;
}

// SYCL names a kernel after the function that holds it, and a process has one table of those names. Without
// names of its own, one model would run another's kernel.
std::string with_unique_kernel_names(const std::string& source) {
  const size_t last_include = source.rfind("#include");
  const size_t body = last_include == std::string::npos ? 0 : source.find('\n', last_include) + 1;
  const std::string head = source.substr(0, body);
  return fmt::format(
      "{0}template <int> class model_{1:x};\n"
      "#define parallel_for parallel_for<model_{1:x}<__COUNTER__>>\n"
      "#line {2}\n{3}",
      head, std::hash<std::string>()(source), std::ranges::count(head, '\n') + 1, source.substr(body));
}

}  // namespace

runtime::GpuImage compile_sycl(const std::string& source, const std::string& vendor,
                               const std::string& architecture) {
  std::vector<std::string> options = target_options(vendor, architecture);
  options.insert(options.end(), {"-ffp-model=precise", "-ffp-contract=off", "-foffload-fp32-prec-div",
                                 "-foffload-fp32-prec-sqrt", "-fno-sycl-id-queries-fit-in-int", "-s",
                                 "kernels.cpp", "-o", "kernels.so"});
  const std::filesystem::path compiler = runtime::sycl_driver::find_dpcpp();
  const TemporaryFolder scratch;
  write_file(scratch.path() / "kernels.cpp", with_unique_kernel_names(source));
  const ProgramResult result = runtime::sycl_driver::run_dpcpp(compiler, options, scratch.path());
  if (result.succeeded) return {.contents = File::open(scratch.path() / "kernels.so").contents()};

  const std::string log = fmt::format("({}):\n{}", result.ending, result.output);
  // The compiler's complaints about the source give their place in it.
  if (result.output.find("kernels.cpp:") != std::string::npos) {
    throw internal_error("{} cannot compile the kernels {}", compiler.native(), log);
  }
  throw unsupported(
      "{} cannot compile for {}; that takes DPC++ 2025.3 or later, with the vendor's plug-in and toolkit {}",
      compiler.native(), vendor, log);
}

}  // namespace tilery::gpu
