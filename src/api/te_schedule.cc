#include <algorithm>

#include "api/te_state.h"
#include "backend/cpu/rules.h"
#include "backend/gpu/rules.h"
#include "backend/vta/rules.h"
#include "loop/printer.h"
#include "loop/walk.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/parse.h"
#include "target/system.h"

namespace tilery::api::te {

namespace step = loop::step;

struct ScheduleState {
  std::shared_ptr<const KernelState> kernel;
  loop::Schedule schedule;

  void apply(const loop::Step& step) {
    guarded([&] { schedule.apply(step); });
  }
};

Schedule::Schedule(const Kernel& kernel, const std::string& trace)
    : Handle(guarded([&] {
        const loop::Trace steps =
            trace.empty() ? kernel.state()->schedule.value_or(loop::Trace()) : loop::parse_trace(trace);
        return std::make_shared<ScheduleState>(
            ScheduleState{kernel.state(), loop::Schedule(kernel.state()->function, steps)});
      })) {}

Schedule Schedule::automatic(const Kernel& kernel, const std::string& target) {
  return guarded([&] {
    const target::System system = target::systems_of({&target, 1}).front();
    const target::GpuTarget* gpu = system.gpu_of(system.listed.front());
    const loop::Function& function = kernel.state()->function;
    return Schedule(std::make_shared<ScheduleState>(
        ScheduleState{kernel.state(), !gpu       ? cpu::schedule_for_cpu(function, system.host.hardware)
                                      : gpu->vta ? vta::schedule_for_vta(function, *gpu->vta)
                                                 : gpu::schedule_for_gpu(function, *gpu)}));
  });
}

Kernel Schedule::kernel() const {
  KernelState scheduled = *state()->kernel;
  scheduled.schedule = state()->schedule.trace();
  return Kernel(std::make_shared<const KernelState>(std::move(scheduled)));
}

std::string Schedule::text() const {
  std::string text;
  for (const loop::Function& function : state()->schedule.precomputed())
    text += "when compiling, " + to_string(function);
  return text + to_string(state()->schedule.function());
}

std::string Schedule::trace() const { return loop::to_text(state()->schedule.trace()); }
std::vector<std::string> Schedule::blocks() const { return state()->schedule.blocks(); }

std::string Schedule::block(const Tensor& tensor) const {
  const std::vector<KernelState::Stage>& stages = state()->kernel->stages;
  const auto stage = std::ranges::find(stages, tensor.state(), &KernelState::Stage::tensor);
  if (stage == stages.end())
    throw to_public(invalid_input("the kernel does not compute '{}'", tensor.name()));
  return stage->name;
}

std::vector<std::string> Schedule::loops(const std::string& block) const {
  return guarded([&] { return state()->schedule.loops(block); });
}

std::pair<std::string, std::string> Schedule::split(const std::string& loop, int64_t factor,
                                                    const std::string& tail) {
  return guarded([&] {
    const std::vector<std::string> tails{"shrink", "balance", "overlap"};
    if (!has(tails, tail))
      throw invalid_input("there is no tail '{}', only {}", tail, comma_list(tails, in_quotes));
    const auto halves =
        state()->schedule.split(loop, factor, static_cast<step::Tail>(position_of(tails, tail)));
    return std::pair(halves.outer, halves.inner);
  });
}

std::string Schedule::fuse(const std::vector<std::string>& loops) {
  return guarded([&] { return state()->schedule.fuse(loops); });
}

void Schedule::reorder(const std::vector<std::string>& loops) { state()->apply(step::Reorder{loops}); }
void Schedule::parallel(const std::string& loop) { state()->apply(step::Parallelize{loop}); }
void Schedule::unroll(const std::string& loop) { state()->apply(step::Unroll{loop}); }
void Schedule::vectorize(const std::string& loop, int lanes) { state()->apply(step::Vectorize{loop, lanes}); }
void Schedule::tensorize(const std::string& loop, int lanes) { state()->apply(step::Tensorize{loop, lanes}); }
void Schedule::bind(const std::string& loop, const std::string& axis) {
  state()->apply(step::Bind{loop, axis});
}
void Schedule::cooperate(const std::string& block, const GpuTile& tile,
                         const std::vector<std::string>& with) {
  state()->apply(step::Cooperate{block,
                                 {tile.rows, tile.columns, tile.depth, tile.thread_rows, tile.thread_columns,
                                  tile.stages, tile.tensor_cores},
                                 with});
}

void Schedule::compute_inline(const std::string& block) { state()->apply(step::Inline{block}); }
void Schedule::precompute(const std::string& block) { state()->apply(step::Precompute{block}); }

void Schedule::prefetch(const std::string& loop, const std::string& across, int64_t panels_ahead) {
  state()->apply(step::Prefetch{loop, across, panels_ahead});
}

void Schedule::pragma(const std::string& loop, const std::string& name, int64_t value) {
  state()->apply(step::Pragma{loop, name, value});
}

void Schedule::compute_at(const std::string& block, const std::string& loop) {
  state()->apply(step::ComputeAt{block, loop});
}

void Schedule::set_scope(const std::string& block, const std::string& scope) {
  guarded([&] { state()->schedule.apply(step::SetScope{block, loop::parse_scope(scope)}); });
}

std::string Schedule::cache_read(const std::string& block, int operand, const std::string& scope) {
  return guarded([&] { return state()->schedule.cache_read(block, operand, loop::parse_scope(scope)); });
}

std::string Schedule::cache_write(const std::string& block, const std::string& scope) {
  return guarded([&] { return state()->schedule.cache_write(block, loop::parse_scope(scope)); });
}

std::string Schedule::rfactor(const std::string& loop, int at) {
  return guarded([&] { return state()->schedule.rfactor(loop, at); });
}

int Schedule::operand_reading(const std::string& block, const Tensor& tensor) const {
  const KernelState& kernel = *state()->kernel;
  const size_t parameter = position_of(concatenated(kernel.inputs, kernel.weights), tensor.state());
  const std::string name = parameter < kernel.function.inputs.size()
                               ? kernel.function.inputs[parameter].name()
                               : this->block(tensor);
  return guarded([&] {
    const expr::Expr value = state()->schedule.block(block).value;
    const auto reads = [&](const expr::Expr& operand) {
      return std::ranges::any_of(loop::loads_in(operand),
                                 [&](const expr::Expr& load) { return load.buffer().name() == name; });
    };
    const std::span<const expr::Expr> operands =
        value.op() == expr::Op::Load ? std::span(&value, 1) : value.operands();
    const auto count = std::ranges::count_if(operands, reads);
    if (count == 0) throw invalid_input("{} does not read {}", block, name);
    if (count > 1)
      throw invalid_input("{} operands of {} read {}; give the number of one", count, block, name);
    return static_cast<int>(std::ranges::find_if(operands, reads) - operands.begin());
  });
}

void Schedule::merge_dimensions(const std::string& block, int first, int count) {
  state()->apply(step::TransformLayout{block, step::MergeDimensions{first, count}});
}

void Schedule::cut_into_panels(const std::string& block, int64_t width, int at) {
  state()->apply(step::TransformLayout{block, step::CutIntoPanels{width, at}});
}

}  // namespace tilery::api::te
