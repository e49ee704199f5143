#include "support/error.h"

#include "support/text.h"

namespace tilery {
namespace {

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result.append(printable(text.substr(0, end))).push_back('\n');
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

}  // namespace

Error::Error(ErrorKind kind, std::string_view message)
    : std::runtime_error(printable_lines(message)), kind_(kind) {}

}  // namespace tilery
