#include "support/cache_folder.h"

#include <cstdlib>

namespace tilery {
namespace {

std::filesystem::path folder_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

}  // namespace

std::filesystem::path cache_folder() {
  if (auto own = folder_in("TILERY_CACHE"); !own.empty()) return own;
  if (const auto shared = folder_in("XDG_CACHE_HOME"); !shared.empty()) return shared / "tilery";
  if (const auto home = folder_in("HOME"); !home.empty()) return home / ".cache/tilery";
  return {};
}

}  // namespace tilery
