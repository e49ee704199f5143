#include "backend/gpu/codegen.h"
#include "driver/peak_kernels.h"
#include "loop/grid/statements.h"
#include "support/lists.h"

namespace tilery::driver {
namespace {

using namespace loop;

// Every device can run a block of this many.
constexpr int64_t kThreads = 64;
constexpr int64_t kChains = 16;
constexpr const char* kCompute = "peak_compute";
constexpr const char* kMemory = "peak_memory";

// In each thread: for each pass, for each step, update each of some registers.
Function write(std::string name, const std::function<Expr(const Expr& value, const Expr& element)>& update) {
  const Expr blocks = expr::dimension("blocks");
  const Expr passes = expr::dimension("passes");
  const Expr steps = expr::dimension("steps");
  const Expr block = expr::variable("block");
  const Expr thread = expr::variable("thread");
  const Buffer source("source", DType::Float32, {blocks * steps * (kChains * kThreads)});
  const Buffer sink("sink", DType::Float32, {blocks * kThreads});
  const Buffer values("values", DType::Float32, {kChains});
  const auto each_chain = [&](const Expr& row, const std::function<Expr(const Expr&, const Expr&)>& next) {
    return unrolled("chain", kChains, [&](const Expr& chain) -> Body {
      return {assign(values({chain}),
                     next(values({chain}), source({(row * kChains + chain) * kThreads + thread})))};
    });
  };
  Expr total = values({0});
  for (int64_t chain = 1; chain < kChains; ++chain) total = total + values({chain});
  const Body body{{Allocate{values, Scope::Stack}},
                  each_chain(0, [](const Expr&, const Expr& element) { return element; }),
                  repeated("pass", passes,
                           [&](const Expr&) -> Body {
                             return {repeated("step", steps, [&](const Expr& step) -> Body {
                               return {each_chain(block * steps + step, update)};
                             })};
                           }),
                  assign(sink({block * kThreads + thread}), total)};
  return {std::move(name),
          {source},
          {sink},
          {blocks, passes, steps},
          {grid(block, blocks, thread, kThreads, body)}};
}

}  // namespace

runtime::PeakKernel gpu_compute_peak() { return {gpu::grid_name(kCompute, 0), 2 * kChains * kThreads}; }

runtime::PeakKernel gpu_memory_peak() {
  return {gpu::grid_name(kMemory, 0), int64_t{sizeof(float)} * kChains * kThreads};
}

std::vector<gpu::GridSource> gpu_peak_grids(const target::GpuTarget& target) {
  if (has(target.lacking_types, "int64") || target.threads < kThreads) return {};
  const auto square = [](const Expr& x, const Expr&) { return mul_add(x, x, x); };
  const auto add = [](const Expr& sum, const Expr& element) { return sum + element; };
  return concatenated(gpu::print(write(kCompute, square), target), gpu::print(write(kMemory, add), target));
}

}  // namespace tilery::driver
