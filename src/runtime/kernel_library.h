#pragma once

#include <string>

#include "support/bytes.h"
#include "support/file.h"
#include "support/kernel_abi.h"

namespace tilery::runtime {

// A shared library of kernels, loaded from memory without writing to any folder.
class KernelLibrary {
 public:
  explicit KernelLibrary(Bytes shared_object);
  KernelLibrary(const KernelLibrary&) = delete;
  KernelLibrary& operator=(const KernelLibrary&) = delete;
  ~KernelLibrary();

  // Throws if there is no such kernel.
  KernelFunction find(const std::string& symbol) const;
  const void* address_of(const std::string& constant) const;
  // Calls SYMBOL_release, if there is such a function, so that foreign code can free what it keeps.
  void release(const std::string& symbol) const;

 private:
  File file_;  // open until the library is closed, so that its path is not given to another
  void* handle_;
};

}  // namespace tilery::runtime
