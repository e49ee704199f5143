// What the compiler tells the profiler about a plan. It is stored apart from the plan, so that loading and
// running pay nothing for it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/bytecode.h"

namespace tilery::runtime {

inline constexpr int kNotesVersion = 2;

// Numbers that follow from the plan's registers at a call. The code uses only the instructions on integers,
// and jumps: a sum with no closed form is a loop.
struct Formula {
  std::vector<int64_t> parameters;  // registers of the plan, which become the first of its own
  int64_t register_count = 0;
  std::vector<Instruction> code;
  std::vector<int64_t> results;  // none if the compiler could not tell
};

// Gives nothing on overflow.
std::vector<int64_t> evaluate(const Formula& formula, std::span<const int64_t> plan_registers);

struct ArgumentNotes {
  enum Use : int64_t { Input, Weight, Output, Workspace };

  int64_t use;
  int64_t dtype;
  int64_t rank;
};

struct CallNotes {
  std::vector<ArgumentNotes> arguments;
  Formula sizes;               // of each argument's axes in turn
  Formula operations;          // on floats, as scheduled
  Formula nominal_operations;  // as the model was written
  Formula bytes;               // that it must read or write
  int64_t is_float64 = 0;
};

// A kernel that does nothing but saturate one resource. Its buffers are a source and a sink of floats, and
// its dimensions are the numbers of parallel tasks, of passes in a task, and of steps in a pass.
struct PeakKernel {
  static constexpr int64_t kSinkFloatsPerTask = 64;
  static constexpr int64_t kLeastSourceFloats = 4096;
  static constexpr float kSourceValue = -0.5F;

  std::string symbol;
  int64_t work_per_step = 0;
};

struct Notes {
  std::vector<std::vector<CallNotes>> entries;  // for each call site of each function
  PeakKernel compute_peak;                      // its work is float32 operations
  PeakKernel memory_peak;  // its work is bytes, and each task reads its own part of the source
  // Grids of every GpuCode, with the same buffers and scalars. A task is a block, and the sink has a float
  // for each thread.
  PeakKernel gpu_compute_peak;
  PeakKernel gpu_memory_peak;
};

std::string serialize(const Notes& notes);
// Refuses notes that do not fit the plan.
Notes parse_notes(Bytes bytes, const Plan& plan);

}  // namespace tilery::runtime
