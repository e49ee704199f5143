#include "target/architecture.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tilery::target {

std::span<const Architecture> architectures() {
  // Never destroyed: a daemon thread may compile while the process exits.
  static const auto& all = *new std::vector<Architecture>{
      {"x86_64",
       "x86_64-unknown-linux-gnu",
       "sysv",
       {"sse2"},
       {"-mcpu=x86-64-v4", "-mcpu=x86-64-v3", "-mcpu=x86-64-v2"}},
      {"aarch64",
       "aarch64-unknown-linux-gnu",
       "aapcs",
       {"fp-armv8"},
       {"-mattr=+sve -vector-width=512", "-mattr=+sve -vector-width=256", "-mattr=+neon"}},
      {"arm",
       "armv7a-unknown-linux-gnueabihf",
       "aapcs-linux",
       {"v7", "vfp3d16"},
       {"-mattr=+neon,+vfp4,+hwdiv-arm", "-mattr=+neon", "-mattr=-neon"}},
      {"riscv64",
       "riscv64-unknown-linux-gnu",
       "lp64d",
       {"m", "a", "f", "d", "c"},
       {"-mattr=+v -vector-width=256", "-mattr=+v", "-mattr=-v"}}};
  return all;
}

const Architecture& architecture_named(std::string_view name) {
  const auto all = architectures();
  const auto found = std::ranges::find(all, name, &Architecture::name);
  if (found != all.end()) return *found;
  throw unsupported("Tilery does not run on the architecture '{}', only on {}", name,
                    comma_list(all, [](const Architecture& known) { return known.name; }));
}

}  // namespace tilery::target
