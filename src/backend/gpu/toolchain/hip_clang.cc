#include "backend/gpu/toolchain/toolchain.h"
#include "support/error.h"
#include "support/file.h"
#include "support/subprocess.h"
#include "support/temporary_folder.h"

namespace tilery::gpu {
namespace {

constexpr int kNewestClang = 40;  // well past any that exists
constexpr int kOldestClang = 17;  // the first that knows gfx942

std::filesystem::path find_clang() {
  for (int version = kNewestClang; version >= kOldestClang; --version) {
    if (auto found = find_on_path(fmt::format("clang-{}", version)); !found.empty()) return found;
  }
  for (const char* name : {"amdclang", "clang"}) {
    if (auto found = find_on_path(name); !found.empty()) return found;
  }
  throw unsupported("compiling for ROCm needs clang {} or later and its lld, but no clang is on the PATH",
                    kOldestClang);
}

}  // namespace

runtime::GpuImage compile_hip(const std::string& source, const std::string& architecture) {
  const std::filesystem::path clang = find_clang();
  const TemporaryFolder folder;
  const std::filesystem::path input = folder.path() / "kernels.hip", output = folder.path() / "kernels.hsaco";
  write_file(input, source);
  const ProgramResult result =
      run_program(clang,
                  {"-x", "hip", "-std=c++17", "--offload-arch=" + architecture, "--offload-device-only",
                   "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-O3", "-ffp-contract=off",
                   "-fno-gpu-flush-denormals-to-zero",
                   "-mcode-object-version=5",  // which ROCm has loaded since 5.3, where clang's default needs
                                               // a much later one
                   "-fuse-cuid=none",          // or a symbol's name would depend on the folder's
                   input, "-o", output},
                  folder.path());
  if (result.succeeded) return {File::open(output).contents()};

  const auto says = [&](std::string_view text) { return result.output.find(text) != std::string::npos; };
  if (says("invalid target ID") || says("unsupported HIP gpu architecture") || says("unknown argument") ||
      says("unsupported option")) {
    throw unsupported("{} does not compile for '{}'; check the name, or install a newer clang:\n{}",
                      clang.string(), architecture, result.output);
  }
  if (says("unable to execute command: Executable") || says("posix_spawn failed"))
    throw unsupported("{} needs the lld of its own version; install that:\n{}", clang.string(),
                      result.output);
  throw internal_error("{} rejects the kernels:\n{}", clang.string(), result.output);
}

// Only compiling shows whether a clang is new enough, and has its lld.
std::string describe_hip_clang() {
  compile_hip(R"(extern "C" __attribute__((global)) void nothing() {})", "gfx942");
  return find_clang();
}

}  // namespace tilery::gpu
