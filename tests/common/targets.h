#pragma once

#include "target/cpu_target.h"
#include "target/parse.h"

namespace tilery::test {

inline target::CpuTarget cpu_named(std::string_view spelling) {
  return target::cpu_target(target::parse(spelling));
}

}  // namespace tilery::test
