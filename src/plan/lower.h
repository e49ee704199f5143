#pragma once

#include "plan/program.h"
#include "runtime/bytecode.h"
#include "runtime/manifest.h"
#include "runtime/profile/notes.h"

namespace tilery::plan {

struct LoweredProgram {
  std::vector<runtime::Signature> signatures;  // one for each entry
  runtime::Plan plan;
  runtime::Notes notes;
  int64_t arena_bytes = 0;  // for temporaries of fixed size, in the entry that needs most
};

// Places every temporary and writes the bytecode. Outputs are computed in place where they can be.
LoweredProgram lower(const Program& program);

}  // namespace tilery::plan
