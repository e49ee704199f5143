#include "runtime/sycl/dpcpp.h"

#include <cstdlib>

#include "support/cache_folder.h"
#include "support/error.h"

namespace tilery::runtime::sycl_driver {

namespace fs = std::filesystem;

fs::path find_dpcpp() {
  if (const char* chosen = std::getenv("TILERY_DPCPP"); chosen && *chosen) {
    if (!is_program(chosen)) throw unsupported("TILERY_DPCPP is '{}', which is not a program", chosen);
    return fs::absolute(chosen);
  }
  const fs::path cache = cache_folder();
  const char* oneapi = std::getenv("ONEAPI_ROOT");
  for (const fs::path& candidate :
       {cache.empty() ? cache : cache / "sycl/bin/icpx", find_on_path("icpx"),
        fs::path(oneapi && *oneapi ? oneapi : "/opt/intel/oneapi") / "compiler/latest/bin/icpx"}) {
    if (is_program(candidate)) return fs::absolute(candidate);
  }
  throw unsupported(
      "cannot find DPC++, the SYCL compiler; run `make sycl` in Tilery's sources, install oneAPI, or set "
      "TILERY_DPCPP to the compiler's path");
}

ProgramResult run_dpcpp(const fs::path& compiler, const std::vector<std::string>& options,
                        const fs::path& scratch) {
  std::vector<std::string> arguments{"-fsycl", "-std=c++20", "-O2", "-w", "-fPIC", "-shared"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return run_program(compiler, arguments, scratch);
}

}  // namespace tilery::runtime::sycl_driver
