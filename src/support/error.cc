#include "support/error.h"

#include "support/backtrace.h"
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

Error::Error(ErrorKind kind, std::string_view message, std::string_view backtrace)
    : std::runtime_error(printable_lines(message)),
      kind_(kind),
      backtrace_(backtrace.empty() && kind == ErrorKind::Internal ? current_backtrace()
                                                                  : printable_lines(backtrace)) {}

}  // namespace tilery
