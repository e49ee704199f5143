#include "runtime/failed_check.h"

#include <algorithm>

#include "support/text.h"

namespace tilery::runtime {

Error failure_of(const CallSite& site, int32_t status) {
  if (site.is_external ? site.checks.empty() : status < 0 || status > site.checks.size())
    return internal_error("a kernel gave the unknown status {}", status);
  const std::string message =
      site.is_external ? fmt::format("{} with status {}", site.checks[0], status) : site.checks[status - 1];
  // A check that names its own node is more exact than the list of all that were fused with it.
  const auto is_named = [&](const std::string& node) {
    return message.find(in_quotes(node)) != std::string::npos;
  };
  if (site.nodes.empty() || std::ranges::any_of(site.nodes, is_named)) return invalid_input("{}", message);
  return invalid_input("{} {}: {}", site.nodes.size() == 1 ? "node" : "nodes",
                       comma_list(site.nodes, in_quotes), message);
}

}  // namespace tilery::runtime
