#pragma once

#include <deque>
#include <unordered_map>

#include "driver/code_cache.h"
#include "driver/journal.h"
#include "driver/kernel.h"
#include "driver/modules.h"
#include "llvm/compile.h"

namespace tilery::driver {

// What a set of kernels does other than by default.
struct KernelPolicy {
  bool is_reference = false;  // then all schedules are empty
  // May be empty. It gives a trace that replays on the kernel, or nothing to leave that to the rules.
  std::function<std::optional<loop::Trace>(const Kernel&)> tuned;
  CodeCache* cache = nullptr;
  std::string prefix;  // of their symbols
};

// The kernels of one variant. Equal functions for one target are one kernel.
class KernelSet {
 public:
  // `title` names its phases and its dump folder.
  KernelSet(std::string title, target::System system, KernelPolicy policy)
      : title_(std::move(title)), system_(std::move(system)), policy_(std::move(policy)) {}
  KernelSet(const KernelSet&) = delete;
  KernelSet& operator=(const KernelSet&) = delete;

  // `by_hand` is the user's own schedule, if there is one.
  KernelUse add(loop::Function function, const std::string& place, const loop::Trace* by_hand = nullptr,
                const runtime::VirtualDevice& device = {});

  // Its code is linked with theirs. It must outlive the set.
  void add(const graph::External& call) { externals_.push_back(&call); }
  std::vector<std::string> libraries() const;

  // Each runs on all cores. They take the compilation to `done_after`.
  void schedule(Journal& journal, double done_after);
  void lower(Journal& journal, double done_after);
  // The host's code. `more`, if given, runs as one more job, and the module imports what it returns.
  ModulePtr compile(Journal& journal, double done_after, const std::function<ModulePtr()>& more = {});
  // The same as a shared library.
  native::Binary link(Journal& journal, double done_after, const std::function<ModulePtr()>& more = {});
  std::vector<const loop::Function*> host_functions() const;
  // That of each of the system's GPUs.
  std::vector<runtime::GpuCode> compile_for_gpus(Journal& journal, double done_after);

  const std::deque<Kernel>& kernels() const { return kernels_; }
  const target::System& system() const { return system_; }

 private:
  loop::Schedule schedule_of(const Kernel& kernel) const;
  ModulePtr compile_own(Journal& journal, double done_after, const std::function<ModulePtr()>& more);
  void dump(const Journal& journal, const Kernel& kernel, std::string_view file, std::string_view text) const;

  std::string title_;
  target::System system_;
  KernelPolicy policy_;
  std::deque<Kernel> kernels_;
  std::vector<const graph::External*> externals_;
  std::unordered_map<std::string, const Kernel*> by_text_;
};

}  // namespace tilery::driver
