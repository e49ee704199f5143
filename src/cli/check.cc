#include <iostream>

#include "cli/commands.h"

namespace tilery::cli {

void check(const CheckCommand& command) {
  const std::vector<Error> blockers = driver::find_blockers(command.model, command.options);
  if (blockers.empty()) {
    std::cout << "Nothing keeps this model from compiling.\n";
    return;
  }
  ErrorKind kind = ErrorKind::Unsupported;
  for (const Error& blocker : blockers) {
    std::cout << blocker.what() << '\n';
    if (blocker.kind() != ErrorKind::Unsupported) kind = blocker.kind();
  }
  throw Error(kind,
              fmt::format("the model has {} blocker{}", blockers.size(), blockers.size() == 1 ? "" : "s"));
}

}  // namespace tilery::cli
