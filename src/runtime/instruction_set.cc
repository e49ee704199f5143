#include "runtime/instruction_set.h"

#include <fmt/core.h>

#include "runtime/cpu_features.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

bool length_is_exact(const InstructionSet& needed) { return needed.architecture == "aarch64"; }

std::string length_text(const InstructionSet& needed) {
  return fmt::format("vectors of {} {} bits", length_is_exact(needed) ? "exactly" : "at least",
                     needed.vector_bits);
}

}  // namespace

std::string obstacle_to(const InstructionSet& needed, const InstructionSet& offered) {
  if (needed.architecture != offered.architecture)
    return fmt::format("it is for {}, and this machine is {}", needed.architecture, offered.architecture);
  const auto testable = testable_features(needed.architecture);
  std::vector<std::string> missing;
  for (const std::string& feature : needed.features) {
    if (!has(testable, feature))
      return fmt::format("it needs the CPU feature '{}', which this runtime does not know", feature);
    if (!has(offered.features, feature)) missing.push_back(feature);
  }
  if (!missing.empty()) return "this CPU lacks " + comma_list(missing, printable);
  const bool fits = length_is_exact(needed) ? offered.vector_bits == needed.vector_bits
                                            : offered.vector_bits >= needed.vector_bits;
  if (needed.vector_bits == 0 || fits) return "";
  return fmt::format("it needs {}, and this CPU's have {}", length_text(needed), offered.vector_bits);
}

std::string requirements_text(const InstructionSet& needed) {
  std::string text = printable(needed.architecture);
  if (!needed.features.empty()) text += " with " + comma_list(needed.features, printable);
  return needed.vector_bits == 0 ? text : text + ", and " + length_text(needed);
}

}  // namespace tilery::runtime
