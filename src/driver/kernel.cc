#include "driver/kernel.h"

#include <numeric>

#include "backend/c/backend.h"
#include "backend/cpu/backend.h"
#include "backend/cpu/rules.h"
#include "backend/gpu/codegen.h"
#include "backend/gpu/rules.h"
#include "backend/vta/lower.h"
#include "backend/vta/rules.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/lower/inline_math.h"
#include "loop/printer.h"
#include "support/error.h"

namespace tilery::driver {
namespace {

expr::Substitution callers_dims(const KernelUse& use) {
  expr::Substitution values;
  for (size_t i = 0; i < use.dims.size(); ++i) values[use.kernel->reference.dims[i]] = use.dims[i];
  return values;
}

plan::Work count_work(loop::Function scheduled, const loop::Lowered& lowered) {
  plan::Work work{.bytes = count_bytes(scheduled), .is_float64 = computes_in_float64(scheduled)};
  // A workspace is written and then read.
  for (const expr::Buffer& workspace : std::span(lowered.function.outputs).last(lowered.workspaces))
    work.bytes = work.bytes + 2 * size_in_bytes(workspace);
  // `exp` and its kin count as the polynomials that compute them.
  inline_math(scheduled.body);
  work.operations = count_operations(scheduled);
  return work;
}

// To the runtime, a program for VTA is a grid of one thread.
gpu::GridSource as_grid(const loop::Function& function, std::string program) {
  std::vector<int64_t> buffers(function.inputs.size() + function.outputs.size());
  std::iota(buffers.begin(), buffers.end(), 0);
  return {{.name = function.name, .buffer_count = std::ssize(buffers)}, std::move(program), 1, buffers};
}

}  // namespace

loop::Schedule Kernel::apply_rules(const loop::Chooser& chooser) const {
  if (c) return c::schedule_for_c(reference, *c);
  if (gpu && gpu->vta) return vta::schedule_for_vta(reference, *gpu->vta, chooser);
  return gpu ? gpu::schedule_for_gpu(reference, *gpu, chooser)
             : cpu::schedule_for_cpu(reference, cpu->hardware, chooser);
}

void Kernel::lower(const std::function<void(std::string_view, std::string_view)>& dump) {
  const loop::Function& scheduled = schedule->function();
  const auto observe = [&](std::string_view pass, const loop::Function& after) {
    if (dump) dump(pass, to_string(after));
  };
  try {
    if (gpu && gpu->vta) {
      const runtime::vta::Program program = vta::lower(scheduled, *gpu->vta);
      if (dump) dump("instructions", disassemble(program));
      grids = {as_grid(scheduled, serialize(program, gpu->vta->config))};
    } else if (gpu) {
      lowered = gpu::lower(scheduled, *gpu, observe);
      grids = gpu::print(lowered.function, *gpu);
    } else {
      lowered = c ? c::lower(scheduled, observe) : loop::lower(scheduled, observe);
    }
  } catch (const Error& error) {
    throw error.within(place);
  }
  work = count_work(scheduled, lowered);
}

std::string_view Kernel::backend() const {
  return gpu ? gpu->kind : c ? c::Backend::kName : cpu::Backend::kName;
}

expr::Expr KernelUse::for_caller(const expr::Expr& e) const {
  return simplify(substitute(e, callers_dims(*this)));
}

plan::Work KernelUse::work() const {
  plan::Work work = kernel->work;
  if (dims.empty()) return work;
  const expr::Substitution values = callers_dims(*this);
  work.bytes = substitute(work.bytes, values);
  if (!work.operations) return work;
  for (loop::Count::Term& term : work.operations->terms) {
    for (loop::Count::Range& range : term.over) range.extent = substitute(range.extent, values);
    term.value = substitute(term.value, values);
  }
  return work;
}

}  // namespace tilery::driver
