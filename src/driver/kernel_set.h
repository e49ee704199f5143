#pragma once

#include <deque>
#include <unordered_map>

#include "driver/journal.h"
#include "llvm/compile.h"
#include "loop/lower/lower.h"
#include "loop/schedule/schedule.h"
#include "plan/program.h"
#include "target/cpu_target.h"

namespace tilery::driver {

// One function on its way to machine code.
struct Kernel {
  loop::Function reference;  // generalised, and named by its symbol
  const target::CpuTarget* target;
  std::optional<loop::Schedule> schedule;
  loop::Lowered lowered;
  plan::Work work;  // in terms of its own dimensions
};

// A kernel, and what one caller gives it besides buffers.
struct KernelUse {
  const Kernel* kernel;
  std::vector<expr::Expr> dims;
  std::vector<std::string> checks;

  // An expression of the kernel's dimensions, in the caller's terms.
  expr::Expr for_caller(const expr::Expr& e) const;
  plan::Work work() const;
};

// The kernels of one shared library. Equal functions are one kernel.
class KernelSet {
 public:
  // `title` names its phases and its dump folder. The kernels of a reference have empty schedules.
  KernelSet(std::string title, target::CpuTarget target, bool is_reference)
      : title_(std::move(title)), target_(std::move(target)), is_reference_(is_reference) {}

  KernelUse add(loop::Function function);

  // Each runs on all cores. They take the compilation from `done_before` to `done_after`.
  void schedule(Journal& journal, double done_after);
  // `more_objects`, if given, runs as one more job, and the library gets what it returns too.
  native::Binary compile(Journal& journal, double done_before, double done_after,
                         const std::function<std::vector<native::Binary>()>& more_objects = {});

  const std::deque<Kernel>& kernels() const { return kernels_; }

 private:
  void dump(const Journal& journal, const Kernel& kernel, std::string_view file, std::string_view text) const;

  std::string title_;
  target::CpuTarget target_;
  bool is_reference_;
  std::deque<Kernel> kernels_;
  std::unordered_map<std::string, const Kernel*> by_text_;
};

}  // namespace tilery::driver
