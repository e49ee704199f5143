#include "support/shared_library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace tilery {

SharedLibrary::SharedLibrary(std::string_view what, const std::vector<std::string>& candidates,
                             std::string_view advice)
    : what_(what) {
  std::string reason;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_) {
      name_ = candidate;
      return;
    }
    // Why one that is there does not load tells more than that the first is absent.
    const std::string failure = dlerror();
    if (reason.empty() || !failure.starts_with(candidate + ": cannot open")) reason = failure;
  }
  throw unsupported("cannot load {} ({}); {}", what, reason, advice);
}

void* SharedLibrary::required_address(const char* symbol) const {
  if (void* found = dlsym(handle_, symbol)) return found;
  throw unsupported("{} ({}) is too old: it has no {}", what_, name_, symbol);
}

}  // namespace tilery
