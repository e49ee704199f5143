#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "backend/gpu/toolchain/toolchain.h"
#include "support/cache_folder.h"
#include "support/error.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace tilery::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLibraryNames{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};

// The loader's own search comes last.
std::vector<std::string> candidates() {
  std::vector<std::string> paths;
  std::error_code error;
  for (const fs::path& root : cuda_folders()) {
    for (const char* folder : {"lib64", "lib"}) {
      for (const char* name : kLibraryNames) {
        if (fs::exists(root / folder / name, error)) paths.push_back(root / folder / name);
      }
    }
  }
  paths.insert(paths.end(), kLibraryNames.begin(), kLibraryNames.end());
  return paths;
}

class Nvrtc {
 public:
  Nvrtc()
      : library_("NVRTC, which compiles for CUDA", candidates(),
                 "install the CUDA toolkit and set CUDA_HOME, or run scripts/cuda-tools.sh") {
    int major = 0, minor = 0, count = 0;
    call("nvrtcVersion", &major, &minor);
    version_ = fmt::format("{}.{}", major, minor);
    // NVRTC opens this by name, which fails outside the loader's path unless it is already there.
    if (const fs::path folder = fs::path(library_.name()).parent_path(); !folder.empty())
      dlopen((folder / ("libnvrtc-builtins.so." + version_)).c_str(), RTLD_NOW | RTLD_LOCAL);
    call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    call("nvrtcGetSupportedArchs", architectures_.data());
    TILERY_ASSERT(count > 0);
  }

  std::string oldest_architecture() const { return name_of(std::ranges::min(architectures_)); }
  std::string description() const {
    return fmt::format("NVRTC {} ({}), for {} to {}", version_, library_.name(), oldest_architecture(),
                       name_of(std::ranges::max(architectures_)));
  }

  runtime::GpuImage compile(const std::string& source, const std::string& architecture) const {
    // A letter may follow the number, for instructions that later GPUs lack.
    const std::string family = architecture.substr(0, architecture.find_last_of("0123456789") + 1);
    if (std::ranges::count(architectures_, family, name_of) == 0) throw unknown(architecture);

    // To fit more blocks on a multiprocessor, the assembler may spill a few registers. It is then told that
    // one will do.
    Compiled compiled = run(source, architecture, "-DLEAST_BLOCKS=0");
    if (compiled.spills) compiled = run(source, architecture, "-DLEAST_BLOCKS=1");
    return std::move(compiled.image);
  }

 private:
  struct Program;
  struct Compiled {
    runtime::GpuImage image;
    bool spills;
  };
  static constexpr int kInvalidOption = 5;
  static constexpr int kBuiltinsFailure = 7;

  Compiled run(const std::string& source, const std::string& architecture, const char* definition) const {
    Program* created = nullptr;
    const char* const* no_headers = nullptr;
    call("nvrtcCreateProgram", &created, source.c_str(), "kernels.cu", 0, no_headers, no_headers);
    const auto destroy = [this](Program* program) { status_of("nvrtcDestroyProgram", &program); };
    const std::unique_ptr<Program, decltype(destroy)> program(created, destroy);

    const std::string target = "--gpu-architecture=" + architecture;
    const std::array options{target.c_str(),
                             "--std=c++17",
                             "--fmad=false",
                             "--ftz=false",
                             "--prec-div=true",
                             "--prec-sqrt=true",
                             "--ptxas-options=--warn-on-spills",
                             definition};
    const int status =
        status_of("nvrtcCompileProgram", created, static_cast<int>(options.size()), options.data());
    if (status == kInvalidOption ||
        (status != 0 && text(created, "ProgramLog").starts_with("Command-line error")))
      throw unknown(architecture);
    if (status == kBuiltinsFailure)
      throw unsupported("NVRTC {} lacks its libnvrtc-builtins: {}", version_, text(created, "ProgramLog"));
    if (status != 0)
      throw internal_error("NVRTC rejects the kernels ({}):\n{}", describe(status),
                           text(created, "ProgramLog"));
    return {{contents(created, "CUBIN"), text(created, "PTX")},
            text(created, "ProgramLog").find("spill") != std::string::npos};
  }

  static std::string name_of(int architecture) { return fmt::format("sm_{}", architecture); }

  Error unknown(const std::string& architecture) const {
    return unsupported("NVRTC {} does not compile for '{}', only for {}; install another version of it",
                       version_, architecture, comma_list(architectures_, name_of));
  }

  // The arguments have exactly the parameters' types.
  template <class... Arguments>
  int status_of(const std::string& function, Arguments... arguments) const {
    return library_.find<int(Arguments...)>(function.c_str())(arguments...);
  }
  template <class... Arguments>
  void call(const std::string& function, Arguments... arguments) const {
    if (const int status = status_of(function, arguments...))
      throw unsupported("{} failed: {}", function, describe(status));
  }
  const char* describe(int status) const {
    return library_.find<const char*(int)>("nvrtcGetErrorString")(status);
  }

  std::string contents(Program* program, std::string_view what) const {
    size_t size = 0;
    call(fmt::format("nvrtcGet{}Size", what), program, &size);
    std::string result(size, '\0');
    call(fmt::format("nvrtcGet{}", what), program, result.data());
    return result;
  }
  std::string text(Program* program, std::string_view what) const {
    std::string result = contents(program, what);
    if (result.ends_with('\0')) result.pop_back();
    return result;
  }

  SharedLibrary library_;
  std::string version_;
  std::vector<int> architectures_;
};

const Nvrtc& nvrtc() {
  static const Nvrtc instance;
  return instance;
}

}  // namespace

std::vector<fs::path> cuda_folders() {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable); root && *root) folders.emplace_back(root);
  }
  folders.emplace_back("/usr/local/cuda");
  if (!cache_folder().empty()) folders.push_back(cache_folder() / "cuda");
  return folders;
}

runtime::GpuImage compile_cuda(const std::string& source, const std::string& architecture) {
  return nvrtc().compile(source, architecture);
}

std::string oldest_cuda_architecture() { return nvrtc().oldest_architecture(); }

std::string describe_nvrtc() { return nvrtc().description(); }

}  // namespace tilery::gpu
