#include "runtime/kernel_library.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "support/error.h"

namespace tilery::runtime {
namespace {

bool is_loaded(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle != nullptr;
}

// The dynamic loader knows libraries by path, and descriptors' paths are reused. If some other library was
// loaded under ours, dlopen would silently return that one.
File under_unused_path(File file) {
  while (is_loaded(file.descriptor_path())) {
    File moved(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, file.descriptor() + 1), file.name());
    if (moved.descriptor() < 0) throw unsupported("cannot load the kernels: {}", last_system_error());
    file = std::move(moved);
  }
  return file;
}

}  // namespace

KernelLibrary::KernelLibrary(Bytes shared_object)
    : file_(under_unused_path(File::in_memory("tilery-kernels"))) {
  file_.write(shared_object);
  handle_ = dlopen(file_.descriptor_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle_) throw invalid_model("cannot load the kernels: {}", dlerror());
}

KernelLibrary::~KernelLibrary() { dlclose(handle_); }

KernelFunction KernelLibrary::find(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (!address) throw invalid_model("the code has no kernel '{}'", symbol);
  return reinterpret_cast<KernelFunction>(address);
}

void KernelLibrary::release(const std::string& symbol) const {
  if (void* address = dlsym(handle_, (symbol + "_release").c_str())) reinterpret_cast<void (*)()>(address)();
}

const void* KernelLibrary::address_of(const std::string& constant) const {
  const void* address = dlsym(handle_, constant.c_str());
  if (!address) throw invalid_model("the code has no constant '{}'", constant);
  return address;
}

}  // namespace tilery::runtime
