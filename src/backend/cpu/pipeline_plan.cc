#include "backend/cpu/pipeline_plan.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/stage_graph.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

constexpr double kCyclesPerBarrier = 3000;
constexpr double kCyclesPerPipelineTask = 200;
constexpr double kUnhiddenByPrefetch = 0.3;
// The share of L2 that a task can fill before it starts to lose what it put there.
constexpr double kUsableL2 = 0.45;
// The last cache is shared with other buffers, other cores, and often other machines.
constexpr double kLargestInL3 = 4e6;
// Stages of their own can be tiled more freely than the estimates allow for.
constexpr double kLeastPipelineGain = 1.02;
constexpr double kRiskOfSymbolicSize = 1.15;
// A whole matrix of scores fits the cache at the typical length, and may not fit the memory at another.
constexpr double kRiskOfWholeScores = 2;
// Smaller kernels are not worth the time to plan.
constexpr double kFewestElements = 8192;
constexpr int kCacheLine = 64;

double bytes(const Buffer& buffer, const Box& box) { return volume(box) * size_in_bytes(buffer.dtype()); }
double bytes_per_cycle(double footprint) {
  return footprint > kLargestInL3 ? kMemoryBytesPerCycle : kL3BytesPerCycle;
}
bool is_symbolic(const loop::Axis& axis) { return !axis.extent.as_integer(); }

// Without a plan, one whole block is computed after another.
struct Way {
  std::optional<PipelinePlan> plan;
  double cycles;
};

loop::Option describe(const Way& way) {
  if (!way.plan) return {{-1, 0, 0}, way.cycles};
  return {{way.plan->axis, way.plan->piece, way.plan->channels.value_or(0)}, way.cycles};
}

class Planner {
 public:
  Planner(const Site& top, const Block& last) : hardware_(top.hardware), last_(last), graph_(top, last) {}

  // The fastest first.
  std::vector<Way> ways() const {
    std::vector<Way> ways{{std::nullopt, 0}};
    auto is_stored = [&](const Stage& stage) { return !graph_.is_never_stored(stage.block.output); };
    if (std::ranges::count_if(graph_.stages(), is_stored) < 2) return ways;
    for (const Stage& stage : graph_.stages()) ways[0].cycles += cycles_alone(stage) / kLeastPipelineGain;
    if (std::ranges::any_of(graph_.stages(), [&](const Stage& stage) { return is_scores(stage); }))
      ways[0].cycles *= kRiskOfWholeScores;
    for (int axis = 0; axis + 1 < std::ssize(last_.spatial); ++axis) {
      for (const int64_t piece : pieces_of(axis)) {
        for (const std::optional<int64_t>& channels : channel_counts()) {
          PipelinePlan plan{axis, piece, channels};
          if (const double cycles = estimate(plan) * risk_of(plan); std::isfinite(cycles))
            ways.push_back({std::move(plan), cycles});
        }
      }
    }
    std::ranges::stable_sort(ways, {}, &Way::cycles);
    return ways;
  }

 private:
  // A product that may be far larger than what is made from it.
  bool is_scores(const Stage& stage) const {
    return stage.product && may_be_long_both_ways(stage.block.output.shape()) &&
           !may_be_long_both_ways(last_.output.shape());
  }

  std::vector<int64_t> pieces_of(int axis) const {
    const int64_t grain = grain_of(last_, axis);
    const auto grains =
        static_cast<int64_t>(std::ceil(graph_.whole(last_.output)[axis] / static_cast<double>(grain)));
    std::vector<int64_t> pieces;
    if (axis > 0 && grains == 1) return pieces;
    for (int64_t count = 1; count <= grains; count += 1 + count / 4)
      add_once(pieces, (grains + count - 1) / count * grain);
    add_once(pieces, grain);
    return pieces;
  }

  // Whole cache lines, so that no two tasks write the same one.
  std::vector<std::optional<int64_t>> channel_counts() const {
    const int64_t all = last_.spatial.back().extent.as_integer().value_or(0);
    const int64_t line = std::max(hardware_.vector_bytes, kCacheLine) / size_in_bytes(last_.output.dtype());
    std::vector<std::optional<int64_t>> counts{std::nullopt};
    for (const int64_t lines : {1, 2, 3, 4, 6, 8, 16}) {
      if (lines * line < all && all % (lines * line) == 0) counts.emplace_back(lines * line);
    }
    return counts;
  }

  // A task that has all of a symbolic axis may turn out too large for the cache, and if only such axes are
  // cut, there may be too few tasks for the cores.
  double risk_of(const PipelinePlan& plan) const {
    const auto first_whole = last_.spatial.begin() + plan.axis + 1;
    const bool may_be_large = std::any_of(first_whole, last_.spatial.end() - 1, is_symbolic);
    const bool may_be_few =
        !plan.channels && std::all_of(last_.spatial.begin(), first_whole, [](const loop::Axis& axis) {
          return is_symbolic(axis) || axis.extent == 1;
        });
    return may_be_large || may_be_few ? kRiskOfSymbolicSize : 1;
  }

  // Between a core and where the whole buffer lives. In whole cycles, so that the order of a sum is
  // immaterial.
  double cycles_to_move(const Buffer& buffer, const Box& box) const {
    if (graph_.is_never_stored(buffer)) return 0;
    const double rate = graph_.is_packed(buffer) ? kL3BytesPerCycle / kUnhiddenByPrefetch
                                                 : bytes_per_cycle(bytes(buffer, graph_.whole(buffer)));
    return std::round(bytes(buffer, box) / rate);
  }

  // As a parallel loop of its own, reading and writing whole buffers.
  double cycles_alone(const Stage& stage) const {
    std::vector<Buffer> touched{stage.block.output};
    for (const Expr& load : stage.loads) add_once(touched, load.buffer());
    double cycles = stage.whole_cycles;
    for (const Buffer& buffer : touched) cycles += cycles_to_move(buffer, graph_.whole(buffer));
    return cycles / hardware_.cores + (graph_.is_never_stored(stage.block.output) ? 0 : kCyclesPerBarrier);
  }

  // Whether each of that many tasks should compute this part of a stage for itself.
  bool is_worth_joining(const Stage& stage, const Box& box, double tasks, double piece) const {
    const Buffer& buffer = stage.block.output;
    if (graph_.is_never_stored(buffer)) return true;
    const Box all = graph_.whole(buffer);
    // Along a symbolic axis, lowering could not bound the storage of any other part.
    for (size_t i = 0; i < box.size(); ++i) {
      if (is_symbolic(stage.block.spatial[i]) && box[i] != 1 && box[i] != piece && box[i] != all[i])
        return false;
    }
    const double repeated = std::max(tasks * volume(box) / volume(all) - 1, 0.0);
    return repeated * graph_.cycles_with_fused(stage) < 2 * cycles_to_move(buffer, all) + kCyclesPerBarrier;
  }

  bool is_cut_into_rows(const Buffer& matrices, const Box& box, double piece) const {
    const size_t rows = box.size() - 2;
    return box[rows] == piece || box[rows] < graph_.whole(matrices)[rows];
  }

  std::vector<int> cut_axes(const Buffer& buffer, const Box& box) const {
    const Box all = graph_.whole(buffer);
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(box); ++axis) {
      if (2 * box[axis] <= all[axis]) axes.push_back(axis);
    }
    return axes;
  }

  // Fills in the members.
  double estimate(PipelinePlan& plan) const {
    const Box all = graph_.whole(last_.output);
    Box task = all;
    std::fill_n(task.begin(), plan.axis, 1);
    task[plan.axis] = std::min(static_cast<double>(plan.piece), all[plan.axis]);
    if (plan.channels) task.back() = static_cast<double>(*plan.channels);
    double tasks = 1;
    for (size_t i = 0; i < all.size(); ++i) tasks *= std::ceil(all[i] / task[i]);

    Needs needs{{last_.output, task}};
    std::vector<Buffer> kept;  // in the worker's own memory
    double inside = kCyclesPerPipelineTask;
    double outside = kCyclesPerBarrier;
    double risk = 1;
    auto is_member = [&](const std::string& name) {
      return std::ranges::count(plan.members, name, &PipelinePlan::Member::block) > 0;
    };
    for (const Stage& stage : graph_.stages()) {
      const Buffer& buffer = stage.block.output;
      const bool joins =
          buffer == last_.output || (stage.can_move && std::ranges::all_of(stage.readers, is_member) &&
                                     is_worth_joining(stage, needs.at(buffer), tasks, task[plan.axis]));
      if (is_scores(stage) && !(joins && is_cut_into_rows(buffer, needs.at(buffer), task[plan.axis])))
        risk = kRiskOfWholeScores;
      if (!joins) {
        outside += cycles_alone(stage);
        continue;
      }
      const Box box = needs.at(buffer);
      const auto first = std::ranges::find_if(box, [](double size) { return size > 1; });
      plan.members.push_back({buffer.name(), static_cast<int>(first - box.begin()), cut_axes(buffer, box)});
      if (buffer != last_.output && !graph_.is_never_stored(buffer)) kept.push_back(buffer);
      inside += graph_.compute_cycles(stage, box);
      graph_.add_needs(stage, box, needs);
    }
    if (kept.empty()) return INFINITY;

    // The last task along the axis may be short, and the cores finish up to a task apart.
    const double fullness = volume(all) / volume(task) / tasks;
    const double rounds = std::max(std::ceil(tasks / hardware_.cores) * (fullness + 1) / 2, 1.0) +
                          (hardware_.cores > 1 ? 0.1 : 0);
    return risk * (rounds * (inside + cycles_beyond_l2(needs, kept)) + outside);
  }

  double cycles_beyond_l2(const Needs& needs, const std::vector<Buffer>& kept) const {
    double own_bytes = 0;
    double all_bytes = 0;
    double shared = 0;  // for what is the same in every task
    double streamed = 0;
    for (const auto& [buffer, box] : needs) {
      if (graph_.is_never_stored(buffer)) continue;
      all_bytes += bytes(buffer, box);
      if (has(kept, buffer)) {
        own_bytes += bytes(buffer, box);
      } else {
        (box == graph_.whole(buffer) ? shared : streamed) += cycles_to_move(buffer, box);
      }
    }
    const double room = kUsableL2 * static_cast<double>(hardware_.l2_bytes);
    auto lost = [&](double footprint) { return std::clamp(footprint / room - 1, 0.0, 1.0); };
    return streamed + shared * lost(all_bytes) + 2 * own_bytes * lost(own_bytes) / bytes_per_cycle(own_bytes);
  }

  const Hardware& hardware_;
  const Block& last_;
  StageGraph graph_;
};

}  // namespace

std::optional<PipelinePlan> plan_pipeline(const Site& top, const Block& last) {
  if (last.spatial.size() < 2 || selector_axis(last)) return std::nullopt;
  auto may_be_large = [&](const std::string& name) {
    return may_be_long_both_ways(top.schedule.block(name).output.shape());
  };
  if (typical_count(last.spatial) < kFewestElements &&
      std::ranges::none_of(top.schedule.blocks(), may_be_large))
    return std::nullopt;
  return top.choose("pipeline", last.output.name(), Planner(top, last).ways(), describe).plan;
}

}  // namespace tilery::cpu
