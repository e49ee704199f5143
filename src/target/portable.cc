#include "target/portable.h"

#include "llvm/cpu.h"
#include "support/error.h"
#include "target/architecture.h"
#include "target/parse.h"

namespace tilery::target {

std::vector<Target> portable_levels(const Target& draft) {
  for (const char* option : {"mcpu", "mattr", "vector-width", "from_device"}) {
    if (draft.attributes.contains(option))
      throw invalid_input("its levels decide '{}'; to choose them yourself, give several targets", option);
  }
  const Architecture& architecture =
      architecture_named(native::architecture_of(draft.get("mtriple", native::host_triple())));
  std::vector<Target> levels;
  for (const std::string& flags : architecture.levels) {
    Target level = parse(fmt::format("llvm -mtriple={} {}", architecture.triple, flags));
    levels.emplace_back(draft).attributes.merge(level.attributes);
  }
  return levels;
}

}  // namespace tilery::target
