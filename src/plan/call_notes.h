#pragma once

#include "plan/assembler.h"
#include "plan/program.h"
#include "runtime/profile/notes.h"

namespace tilery::plan {

// What the profiler needs to know about a call that `code` has just made. It adds nothing to that code.
runtime::CallNotes notes_on(const KernelCall& call, const Entry& entry, Assembler& code);

}  // namespace tilery::plan
