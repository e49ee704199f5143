#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "llvm/compile.h"
#include "llvm/link.h"
#include "llvm/math_library.h"
#include "llvm/stubs.h"
#include "support/error.h"
#include "support/file.h"
#include "support/lists.h"
#include "support/mapped_file.h"
#include "support/temporary_folder.h"
#include "support/text.h"

LLD_HAS_DRIVER(elf)

namespace tilery::native {
namespace {

// lld reads and writes only files.
std::string add_file(const TemporaryFolder& folder, const std::string& name, const Binary& contents) {
  File file = File::create(folder.path() / name);
  file.write(contents);
  return file.name();
}

void run_linker(const std::vector<std::string>& arguments, bool is_open = false) {
  static std::mutex mutex;  // lld has global state
  const std::scoped_lock lock(mutex);
  // Written with write(), so that a full disk is an error and not a signal.
  std::vector<const char*> argv{"ld.lld", "--threads=1", "--no-mmap-output-file"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string log;
  llvm::raw_string_ostream stream(log);
  const lld::Result result = lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
  // lld installs handlers to remove its files on a signal, which would take Ctrl-C from the host program.
  llvm::sys::unregisterHandlers();
  if (result.retCode != 0 && is_open) throw invalid_input("linking failed: {}", trimmed(log));
  if (result.retCode != 0 || !result.canRunAgain) throw internal_error("linking failed: {}", log);
}

// Linking against a stand-in for a system library records the dependency on the real one, with no sysroot.
std::string stub_library(const TemporaryFolder& folder, const std::string& soname,
                         std::span<const std::string> names, const Cpu& cpu) {
  std::string library = folder.path() / soname;
  run_linker({"-shared", "-soname=" + soname, "-o", library,
              add_file(folder, soname + ".o", compile_stubs(names, cpu))});
  return library;
}

std::vector<std::string> math_symbols() {
  std::vector<std::string> names;
  for (const std::string_view name : kMathFunctions)
    names.insert(names.end(), {std::string(name), std::string(name) + "f"});
  return names;
}

Binary link(const TemporaryFolder& folder, std::span<const Binary> objects,
            const std::vector<std::string>& flags, const LinkOptions& options) {
  const std::string output = folder.path() / "linked";
  std::vector<std::string> arguments{"-o", output};
  for (size_t i = 0; i < objects.size(); ++i)
    arguments.push_back(add_file(folder, fmt::format("{}.o", i), objects[i]));
  for (const std::string& symbol : options.wanted) arguments.push_back("--undefined=" + symbol);
  run_linker(concatenated(arguments, flags), options.is_open);
  const MappedFile linked(output);
  return {linked.bytes().begin(), linked.bytes().end()};
}

}  // namespace

Binary link_shared_library(std::span<const Binary> objects, const Cpu& cpu, const LinkOptions& options) {
  const TemporaryFolder folder;
  // Without a C library's start files, nothing would run an open one's destructors before it is unloaded.
  std::vector<std::string> arguments{
      "-shared", "-z", options.is_open ? "nodelete" : "defs", "-z", "now", "-Bsymbolic", "--eh-frame-hdr"};
  if (!options.soname.empty()) arguments.push_back("-soname=" + options.soname);
  if (options.is_open) {
    std::vector<std::string> libraries = options.libraries;
    for (const std::string soname : {"libstdc++.so.6", "libm.so.6", "libgcc_s.so.1", "libc.so.6"})
      add_once(libraries, soname);
    for (const std::string& soname : libraries) arguments.push_back(stub_library(folder, soname, {}, cpu));
    return link(folder, objects, arguments, options);
  }
  arguments.insert(arguments.end(), {"--as-needed", stub_library(folder, "libm.so.6", math_symbols(), cpu)});
  if (architecture_of(cpu.triple) == "arm") {
    const std::vector<std::string> helpers(kArmHelpers.begin(), kArmHelpers.end());
    arguments.push_back(stub_library(folder, "libgcc_s.so.1", helpers, cpu));
  }
  return link(folder, objects, arguments, options);
}

Binary link_object(std::span<const Binary> objects, const LinkOptions& options) {
  return link(TemporaryFolder(), objects, {"-r"}, options);
}

}  // namespace tilery::native
