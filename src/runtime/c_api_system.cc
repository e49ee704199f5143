#include <map>
#include <mutex>

#include "runtime/c_api_support.h"

using namespace tilery;
using namespace tilery::runtime::c_api;

namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, tilery_function> functions;
};

// Made on first use, since other libraries' initialisers call it, and never destroyed.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

}  // namespace

void tilery_register_function(const char* name, tilery_function function) {
  guarded([&] {
    const std::scoped_lock lock(registry().mutex);
    registry().functions.insert_or_assign(non_null(name, "name"), function);
  });
}

tilery_status tilery_system_function(const char* name, tilery_function* function) {
  return guarded([&] {
    *non_null(function, "function") = nullptr;
    const std::scoped_lock lock(registry().mutex);
    const auto found = registry().functions.find(non_null(name, "name"));
    if (found == registry().functions.end())
      throw invalid_input("no function '{}' has registered itself", name);
    *function = found->second;
  });
}
