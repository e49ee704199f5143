#pragma once

#include "backend/gpu/source/grid_printer.h"
#include "loop/lower/lower.h"
#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "plan/program.h"
#include "target/system.h"

namespace tilery::driver {

// One function on its way to machine code.
struct Kernel {
  enum class Origin { Default, Tuned, Hand };

  loop::Function reference;  // generalised, and named by its symbol
  // One of these two is null.
  const target::CpuTarget* cpu;
  const target::GpuTarget* gpu;
  std::string place;                   // how messages refer to it
  const target::CTarget* c = nullptr;  // if set, it is printed as C, and `cpu` only says where that is built
  Origin origin = Origin::Default;
  loop::Trace steps;  // unless the rules make the schedule
  std::optional<loop::Schedule> schedule;
  loop::Lowered lowered;
  plan::Work work;  // in terms of its own dimensions
  // On a GPU: one of each for every statement of the lowered function.
  std::vector<gpu::GridSource> grids;
  std::vector<runtime::Launch> launches;

  // Applies its back end's rules.
  loop::Schedule apply_rules(const loop::Chooser& chooser = {}) const;
  // Once it has a schedule. `dump` is given the name and the text of each stage, unless it is empty.
  void lower(const std::function<void(std::string_view stage, std::string_view text)>& dump);
  std::string_view backend() const;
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

}  // namespace tilery::driver
