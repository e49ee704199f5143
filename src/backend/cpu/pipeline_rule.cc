// Depth-first fusion, as in Winograd's convolution, attention, and expand-depthwise-project:
//
//   parallel for task:
//     the part of each block that the task needs, in the worker's own memory
//     the task's part of the last block
#include <algorithm>

#include "backend/cpu/pipeline_plan.h"
#include "backend/cpu/rules.h"
#include "expr/simplify.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

// Merges the rows of each contraction, and expresses the plan in the axes that this leaves to the last block.
void merge_rows_of_members(const Site& top, PipelinePlan& plan) {
  Schedule& schedule = top.schedule;
  std::vector<std::string> finished;
  for (const PipelinePlan::Member& member : plan.members) {
    const Block block = schedule.block(member.block);
    const Block contraction = top.reduction_finished_by(block).value_or(block);
    const std::string& name = contraction.output.name();
    if (structure_of(contraction) != Structure::Contraction || std::ranges::count(finished, name) > 0)
      continue;
    finished.push_back(name);
    const RowAxes rows = row_axes(contraction);
    const int end = rows.first + rows.count;
    if (&member != &plan.members.front()) {
      // Lowering could not bound the storage of some rows of a symbolic width, once they were one axis.
      // And a task would compute all of a cut axis that was merged with one before it.
      int first = member.first_axis;
      for (int axis = first; axis < end; ++axis) {
        if (!contraction.spatial[axis].extent.as_integer() || has(member.cut_axes, axis)) first = axis;
      }
      merge_rows(schedule, contraction, block, first);
      continue;
    }
    const bool cuts_rows = plan.axis >= rows.first && plan.axis < end;
    const auto inner =
        std::span(block.output.shape()).subspan(plan.axis + 1, cuts_rows ? end - plan.axis - 1 : 0);
    const std::optional<int64_t> per_index = expr::simplify(element_count(inner)).as_integer();
    if (per_index && plan.axis < end && merge_rows(schedule, contraction, block, plan.axis).count > 1)
      plan.piece *= *per_index;
  }
}

}  // namespace

std::vector<std::string> start_pipeline(const Site& top, const Block& last) {
  std::optional<PipelinePlan> plan = plan_pipeline(top, last);
  if (!plan) return {};
  Schedule& schedule = top.schedule;
  merge_rows_of_members(top, *plan);

  // Every axis keeps a loop inside the task, if only of one iteration, as in the other members.
  const Block cut = schedule.block(last.output.name());
  std::vector<std::string> inner = top.loops(cut);
  std::vector<std::string> tasks;
  auto split = [&](size_t axis, int64_t piece) {
    const Schedule::Halves halves = schedule.split(inner[axis], piece);
    tasks.push_back(halves.outer);
    inner[axis] = halves.inner;
  };
  for (int axis = 0; axis <= plan->axis; ++axis) split(axis, axis == plan->axis ? plan->piece : 1);
  if (plan->channels) split(cut.spatial.size() - 1, *plan->channels);
  inner.insert(inner.begin(), tasks.begin(), tasks.end());
  schedule.apply(loop::step::Reorder{inner});

  for (const PipelinePlan::Member& member : std::span(plan->members).subspan(1))
    schedule.apply(loop::step::ComputeAt{member.block, tasks.back()});
  return tasks;
}

}  // namespace tilery::cpu
