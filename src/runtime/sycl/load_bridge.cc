#include "runtime/sycl/load_bridge.h"

#include <dlfcn.h>

#include <cstdlib>

#include "runtime/sycl/dpcpp.h"
#include "support/cache_folder.h"
#include "support/crc32.h"
#include "support/error.h"
#include "support/file.h"
#include "support/shared_library.h"
#include "support/temporary_folder.h"

namespace tilery::runtime::sycl_driver {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeader =
#include "bridge.h.inc"
    ;
constexpr std::string_view kSource =
#include "bridge.cpp.inc"
    ;

const Bridge& open(const fs::path& path) {
  // SYCL brings an OpenCL loader of the same name that knows only its own drivers. The first to load is the
  // one that the whole process gets, so let that be the system's, if there is one.
  dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  const SharedLibrary library("the bridge to SYCL", {path}, "run `make sycl` again, or oneAPI's setvars.sh");
  return *library.find<decltype(tilery_sycl_bridge_1)>("tilery_sycl_bridge_1")();
}

std::vector<std::string> link_options(const fs::path& compiler) {
  const fs::path libraries = compiler.parent_path().parent_path() / "lib";
  std::vector<std::string> options{"-Xlinker", "-rpath", "-Xlinker", libraries};
  // The system's loader does not know conda-forge's driver for the CPU. Linked ahead of SYCL's OpenCL
  // adapter, that driver takes the adapter's calls itself.
  const fs::path cpu_driver = libraries / "intel-ocl-cpu";
  std::error_code ignored;
  if (fs::exists(cpu_driver, ignored)) {
    options.insert(options.end(), {"-Xlinker", "-rpath", "-Xlinker", cpu_driver, "-Wl,--no-as-needed",
                                   cpu_driver / "libintelocl.so", libraries / "libur_adapter_opencl.so"});
  }
  return options;
}

// A new version of the bridge or of the compiler has a new name.
fs::path cached_path(const fs::path& compiler) {
  std::error_code ignored;
  const std::string recipe =
      fmt::format("{}{}{} {}", kHeader, kSource, fs::canonical(compiler, ignored).native(),
                  fs::last_write_time(compiler, ignored).time_since_epoch().count());
  const fs::path cache = cache_folder();
  return cache.empty() ? cache : cache / fmt::format("sycl-bridge/{:08x}.so", crc32_of(bytes_of(recipe)));
}

fs::path build(const fs::path& compiler, const fs::path& scratch) {
  write_file(scratch / "bridge.h", kHeader);
  write_file(scratch / "bridge.cpp", kSource);
  std::vector<std::string> options = link_options(compiler);
  options.insert(options.begin(), {"bridge.cpp", "-o", "bridge.so"});
  const ProgramResult result = run_dpcpp(compiler, options, scratch);
  if (!result.succeeded) {
    throw unsupported("{} cannot build the bridge to SYCL ({}):\n{}", compiler.native(), result.ending,
                      result.output);
  }
  return scratch / "bridge.so";
}

void keep(const fs::path& built, const fs::path& cached) {
  std::error_code ignored;
  fs::create_directories(cached.parent_path(), ignored);
  try {
    write_file(cached, File::open(built).contents());
  } catch (const Error&) {
    return;  // the next process builds it again
  }
}

}  // namespace

const Bridge& load_bridge() {
  if (const char* chosen = std::getenv("TILERY_SYCL_BRIDGE"); chosen && *chosen) return open(chosen);
  const fs::path compiler = find_dpcpp();
  const fs::path cached = cached_path(compiler);
  std::error_code ignored;
  if (fs::exists(cached, ignored)) {
    try {
      return open(cached);
    } catch (const Error&) {
      fs::remove(cached, ignored);  // it is damaged, or its libraries have moved
    }
  }
  const TemporaryFolder scratch;
  const fs::path built = build(compiler, scratch.path());
  keep(built, cached);
  return open(fs::exists(cached, ignored) ? cached : built);
}

}  // namespace tilery::runtime::sycl_driver
