#include "support/temporary_folder.h"

#include <cstdlib>

#include "support/error.h"
#include "support/file.h"

namespace tilery {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = std::filesystem::absolute(chosen && *chosen ? chosen : "/tmp");
  std::string name = parent / "tilery-XXXXXX";
  if (!mkdtemp(name.data())) {
    throw invalid_input("cannot make a temporary folder in '{}' ({}); set TMPDIR", parent.native(),
                        last_system_error());
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tilery
