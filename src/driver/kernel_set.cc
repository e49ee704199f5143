#include "driver/kernel_set.h"

#include <utility>

#include "backend/c/printer.h"
#include "driver/gpu_library.h"
#include "driver/library.h"
#include "driver/peak_kernels.h"
#include "expr/traverse.h"
#include "loop/generalize.h"
#include "loop/printer.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::driver {
namespace {

constexpr size_t kLongestName = 60;

// Whether it has elements that are not 32 bits wide. Positions, and conditions that are not stored, do not
// count.
bool has_other_widths(const loop::Function& function) {
  const auto is_other = [](const expr::Expr& e) {
    const bool is_element =
        e.op() == expr::Op::Load || (e.dtype() != DType::Index && e.dtype() != DType::Bool);
    return is_element && size_in_bytes(e.dtype()) != 4;
  };
  bool found = false;
  for_each_stmt(function.body, [&](const loop::Stmt& stmt) {
    const expr::Buffer written = buffer_written_by(stmt);
    found |= written.defined() && size_in_bytes(written.dtype()) != 4;
    for (const expr::Expr& e : exprs_of(stmt)) found |= any_node(e, is_other);
  });
  return found;
}

}  // namespace

KernelUse KernelSet::add(loop::Function function, const std::string& place, const loop::Trace* by_hand,
                         const runtime::VirtualDevice& device) {
  const std::string name = std::exchange(function.name, "");
  loop::Generalized general = generalize(std::move(function));
  const Kernel*& kernel = by_text_[std::to_string(device.code) + to_string(general.function) +
                                   (by_hand ? loop::to_text(*by_hand) : "")];
  if (!kernel) {
    general.function.name =
        fmt::format("{}k{}_{}", policy_.prefix, kernels_.size(), name.substr(0, kLongestName));
    const target::GpuTarget* gpu = system_.gpu_of(device);
    const target::CpuTarget* cpu = &system_.host;
    if (cpu->for_other_widths && has_other_widths(general.function)) cpu = cpu->for_other_widths.get();
    Kernel& added = kernels_.emplace_back(Kernel{std::move(general.function), gpu ? nullptr : cpu, gpu, place,
                                                 system_.c ? &*system_.c : nullptr});
    if (by_hand) {
      added.origin = Kernel::Origin::Hand;
      added.steps = *by_hand;
    } else if (std::optional<loop::Trace> tuned = policy_.tuned ? policy_.tuned(added) : std::nullopt) {
      added.origin = Kernel::Origin::Tuned;
      added.steps = std::move(*tuned);
    }
    kernel = &added;
  }
  return {kernel, std::move(general.dims), std::move(general.checks)};
}

void KernelSet::dump(const Journal& journal, const Kernel& kernel, std::string_view file,
                     std::string_view text) const {
  journal.dump(std::filesystem::path(title_) / kernel.reference.name / file, text);
}

loop::Schedule KernelSet::schedule_of(const Kernel& kernel) const {
  if (policy_.is_reference) return loop::Schedule(kernel.reference);
  try {
    if (kernel.origin != Kernel::Origin::Default) return loop::Schedule(kernel.reference, kernel.steps);
    return kernel.apply_rules();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidInput || kernel.origin != Kernel::Origin::Default)
      throw error.within("kernel " + kernel.reference.name);
    // An illegal step is the rule's fault here, not the user's.
    throw internal_error("{}, while scheduling\n{}", error.what(), to_string(kernel.reference));
  }
}

void KernelSet::schedule(Journal& journal, double done_after) {
  journal.parallel_phase("schedule " + title_, done_after, kernels_.size(), [&](size_t i) {
    Kernel& kernel = kernels_[i];
    if (journal.dumps()) dump(journal, kernel, "0-reference.txt", to_string(kernel.reference));
    kernel.schedule = schedule_of(kernel);
    if (journal.dumps()) dump(journal, kernel, "1-schedule.txt", to_string(kernel.schedule->function()));
  });
}

void KernelSet::lower(Journal& journal, double done_after) {
  journal.parallel_phase("lower " + title_, done_after, kernels_.size(), [&](size_t i) {
    Kernel& kernel = kernels_[i];
    if (!journal.dumps()) return kernel.lower({});
    int number = 2;
    kernel.lower([&](std::string_view stage, std::string_view text) {
      dump(journal, kernel, fmt::format("{}-{}.txt", number++, stage), text);
    });
  });
}

std::vector<const loop::Function*> KernelSet::host_functions() const {
  std::vector<const loop::Function*> functions;
  for (const Kernel& kernel : kernels_) {
    if (kernel.cpu) functions.push_back(&kernel.lowered.function);
  }
  return functions;
}

std::vector<std::string> KernelSet::libraries() const {
  std::vector<std::string> names;
  for (const graph::External* call : externals_) {
    for (const std::string& name : call->code->libraries) add_once(names, name);
  }
  return names;
}

ModulePtr KernelSet::compile(Journal& journal, double done_after, const std::function<ModulePtr()>& more) {
  const ModulePtr module = compile_own(journal, done_after, more);
  for (const ModulePtr& other : external_modules(externals_)) module->import_module(other);
  return module;
}

ModulePtr KernelSet::compile_own(Journal& journal, double done_after,
                                 const std::function<ModulePtr()>& more) {
  std::vector<std::string> names;
  for (const loop::Function* function : host_functions()) names.push_back(function->name);
  if (system_.c) {
    const ModulePtr source = source_module(c::print_kernels(host_functions(), *system_.c), "c", names);
    if (journal.dumps()) journal.dump(std::filesystem::path(title_) / "kernels.c", source->parts[0].contents);
    if (more) source->import_module(more());
    return source;
  }
  std::vector<const Kernel*> own;
  for (const Kernel& kernel : kernels_) {
    if (kernel.cpu) own.push_back(&kernel);
  }
  std::vector<native::Binary> objects(own.size());
  std::vector<std::string> keys(own.size());
  ModulePtr imported;
  journal.parallel_phase("generate " + title_, done_after, own.size() + 1, [&](size_t i) {
    if (i == own.size()) {
      if (more) imported = more();
      return;
    }
    const loop::Function& function = own[i]->lowered.function;
    const native::Cpu& cpu = own[i]->cpu->cpu;
    if (policy_.cache) keys[i] = to_string(own[i]->schedule->function());
    const bool is_known = policy_.cache && policy_.cache->contains(keys[i]);
    objects[i] = is_known ? policy_.cache->at(keys[i]) : native::compile(function, cpu);
    if (journal.dumps()) dump(journal, *own[i], "assembly.s", native::compile_to_assembly(function, cpu));
  });
  for (size_t i = 0; policy_.cache && i < keys.size(); ++i)
    policy_.cache->emplace(std::move(keys[i]), objects[i]);
  const ModulePtr module = compiled_module(objects, names);
  if (imported) module->import_module(imported);
  return module;
}

native::Binary KernelSet::link(Journal& journal, double done_after, const std::function<ModulePtr()>& more) {
  const ModulePtr module = compile(journal, done_after, more);
  native::Binary library;
  journal.phase("link " + title_, done_after,
                [&] { library = export_library(*module, {.cpu = system_.host.cpu}); });
  return library;
}

std::vector<runtime::GpuCode> KernelSet::compile_for_gpus(Journal& journal, double done_after) {
  std::vector<runtime::GpuCode> codes;
  for (const target::GpuTarget& target : system_.gpus) {
    GpuLibrary library(target, journal);
    for (Kernel& kernel : kernels_) {
      if (kernel.gpu != &target) continue;
      for (const gpu::GridSource& grid : kernel.grids)
        kernel.launches.push_back({library.add(grid, std::filesystem::path(title_) / kernel.reference.name),
                                   grid.buffers, grid.has_checks});
    }
    for (const gpu::GridSource& grid : target.vta ? std::vector<gpu::GridSource>() : gpu_peak_grids(target))
      library.add(grid, std::filesystem::path(title_) / "peaks");
    codes.push_back(
        library.compile(fmt::format("generate {} for {}", title_, target.name()), done_after, policy_.cache));
  }
  return codes;
}

}  // namespace tilery::driver
