#include <lld/Common/Driver.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <filesystem>
#include <mutex>

#include "llvm/compile.h"
#include "llvm/math_library.h"
#include "llvm/stubs.h"
#include "support/error.h"
#include "support/mapped_file.h"

LLD_HAS_DRIVER(elf)

namespace tilery::native {
namespace {

// lld reads and writes only files.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    llvm::SmallString<128> path;
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("tilery", path)) {
      throw invalid_input("cannot make a temporary folder for linking ({}); set TMPDIR", error.message());
    }
    path_ = path.c_str();
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(const std::string& name) const { return path_ / name; }

  std::string add(const std::string& name, const Binary& contents) const {
    std::error_code error;
    llvm::raw_fd_ostream file(path(name), error);
    if (!error) {
      file.write(reinterpret_cast<const char*>(contents.data()), contents.size());
      file.close();
      error = file.error();
      file.clear_error();  // or its destructor aborts
    }
    if (error) throw invalid_input("cannot write {}: {}", path(name), error.message());
    return path(name);
  }

 private:
  std::filesystem::path path_;
};

void run_linker(const std::vector<std::string>& arguments) {
  static std::mutex mutex;  // lld has global state
  const std::scoped_lock lock(mutex);
  // Written with write(), so that a full disk is an error and not a signal.
  std::vector<const char*> argv{"ld.lld", "-shared", "--threads=1", "--no-mmap-output-file"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string log;
  llvm::raw_string_ostream stream(log);
  const lld::Result result = lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
  // lld installs handlers to remove its files on a signal, which would take Ctrl-C from the host program.
  llvm::sys::unregisterHandlers();
  if (result.retCode != 0 || !result.canRunAgain) throw internal_error("linking failed: {}", log);
}

// Linking against a stand-in for libm records the dependency on the real one, with no sysroot.
std::string stub_math_library(const TemporaryFolder& folder, const Cpu& cpu) {
  std::vector<std::string> names;
  for (const std::string_view name : kMathFunctions)
    names.insert(names.end(), {std::string(name), std::string(name) + "f"});
  std::string library = folder.path("libm.so");
  run_linker({"-soname=libm.so.6", "-o", library, folder.add("libm.o", compile_stubs(names, cpu))});
  return library;
}

}  // namespace

Binary link_shared_library(std::span<const Binary> objects, const Cpu& cpu) {
  const TemporaryFolder folder;
  const std::string output = folder.path("kernels.so");
  std::vector<std::string> arguments{"-z", "defs", "-z", "now", "-Bsymbolic", "-o", output};
  for (size_t i = 0; i < objects.size(); ++i)
    arguments.push_back(folder.add(fmt::format("{}.o", i), objects[i]));
  arguments.insert(arguments.end(), {"--as-needed", stub_math_library(folder, cpu)});
  run_linker(arguments);
  const MappedFile library(output);
  return {library.bytes().begin(), library.bytes().end()};
}

}  // namespace tilery::native
