#pragma once

#include "plan/assembler.h"
#include "plan/program.h"
#include "runtime/profile/notes.h"

namespace tilery::plan {

// What the profiler needs to know about a call that `code` has just made. It adds nothing to that code.
// `owners` gives the tensor whose memory each tensor shows.
runtime::CallNotes notes_on(const KernelCall& call, const Entry& entry, const std::vector<TensorId>& owners,
                            Assembler& code);

}  // namespace tilery::plan
