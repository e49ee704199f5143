#pragma once

#include "target/target.h"

namespace tilery::target {

// A target of the kind `c`, as its back end needs it.
struct CTarget {
  std::string cortex_m;  // as GCC's -mcpu spells it; empty for any other CPU
  bool has_dsp = false;
  bool has_mve = false;
  int64_t workspace_alignment;
  int64_t constants_alignment;
};

CTarget c_target(const Target& target);

}  // namespace tilery::target
