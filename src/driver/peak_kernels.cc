#include "driver/peak_kernels.h"

#include <algorithm>
#include <functional>
#include <mutex>

namespace tilery::driver {
namespace {

using namespace loop;
using runtime::PeakKernel;

// Enough independent chains to hide the latency of four multiply-add units, or of two loads in each cycle.
constexpr int kMostProducts = 20;
constexpr int kSums = 8;

// Writes: in parallel, for each pass, for each step, update each of some vectors in registers.
class PeakWriter {
 public:
  // Given a chain's number and value, gives its next value.
  using Update = std::function<Expr(int chain, const Expr& value)>;

  explicit PeakWriter(int lanes) : lanes_(lanes) {}

  Expr source_vector(const Expr& position) const {
    return source_({expr::ramp(position * lanes_, 1, lanes_)});
  }
  // Counts the steps of one pass of all tasks.
  Expr position() const { return task_ * steps_ + step_; }

  Function write(std::string name, int chains, const Update& update) const {
    const Buffer values("values", DType::Float32, {chains * lanes_});
    Body task{{Allocate{values, Scope::Stack}}};
    Body step;
    Expr total;
    for (int chain = 0; chain < chains; ++chain) {
      const Indices slot{expr::ramp(chain * lanes_, 1, lanes_)};
      // Chains that started visibly equal would be merged.
      task.push_back({Store{values, slot, source_vector(chain)}});
      step.push_back({Store{values, slot, update(chain, values(slot))}});
      total = total.defined() ? total + values(slot) : values(slot);
    }
    task.push_back(
        {For{expr::variable("pass"), passes_, Serial{}, {{For{step_, steps_, Serial{}, std::move(step)}}}}});
    task.push_back({Store{sink_, {expr::ramp(task_ * PeakKernel::kSinkFloatsPerTask, 1, lanes_)}, total}});
    return {std::move(name),
            {source_},
            {sink_},
            {tasks_, passes_, steps_},
            {{For{task_, tasks_, Parallel{}, std::move(task)}}}};
  }

 private:
  int lanes_;
  Expr tasks_ = expr::dimension("tasks");
  Expr passes_ = expr::dimension("passes");
  Expr steps_ = expr::dimension("steps");
  Expr task_ = expr::variable("task");
  Expr step_ = expr::variable("step");
  Buffer source_{"source",
                 DType::Float32,
                 {maximum(tasks_ * steps_ * (kSums * lanes_), PeakKernel::kLeastSourceFloats)}};
  Buffer sink_{"sink", DType::Float32, {tasks_ * PeakKernel::kSinkFloatsPerTask}};
};

int lanes_of(const target::Hardware& hardware) {
  return hardware.vector_bytes / size_in_bytes(DType::Float32);
}
int products_of(const target::Hardware& hardware) {
  return std::min(hardware.vector_registers - 4, kMostProducts);
}

std::vector<native::Binary> generate(const target::CpuTarget& target) {
  const target::Hardware& hardware = target.hardware;
  const PeakWriter writer(lanes_of(hardware));
  // x * x + x accumulates in place on every architecture. From the source's value it shrinks so slowly that
  // it never gets to the denormals, which some CPUs are slow on.
  const auto square = [](int, const Expr& x) { return mul_add(x, x, x); };
  const auto add = [&](int chain, const Expr& sum) {
    return sum + writer.source_vector(writer.position() * kSums + chain);
  };
  return {
      native::compile(writer.write(compute_peak(hardware).symbol, products_of(hardware), square), target.cpu),
      native::compile(writer.write(memory_peak(hardware).symbol, kSums, add), target.cpu)};
}

}  // namespace

PeakKernel compute_peak(const target::Hardware& hardware) {
  return {"peak_compute", int64_t{2} * products_of(hardware) * lanes_of(hardware)};
}

PeakKernel memory_peak(const target::Hardware& hardware) {
  return {"peak_memory", int64_t{kSums} * hardware.vector_bytes};
}

// They take as long as a small model, so a process keeps the last ones. It never waits for the mutex, which a
// fork could have left locked.
std::vector<native::Binary> compile_peak_kernels(const target::CpuTarget& target) {
  struct Last {
    std::mutex mutex;
    std::pair<native::Cpu, target::Hardware> target;
    std::vector<native::Binary> objects;
  };
  static Last& last = *new Last;  // a daemon thread may compile while the process exits
  const std::unique_lock lock(last.mutex, std::try_to_lock);
  if (!lock) return generate(target);
  if (last.target != std::pair(target.cpu, target.hardware)) {
    last.objects = generate(target);
    last.target = {target.cpu, target.hardware};
  }
  return last.objects;
}

}  // namespace tilery::driver
