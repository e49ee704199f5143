// Maps, windows and reductions. A row is all that shares the results of some reductions:
//
//   for each row, in a block:                 for each row, in a thread:
//     each reduction, by all the threads        each reduction
//     the row's elements, by all the threads    the row's elements
//
// Without reductions each element is a row, so neighbouring threads write neighbouring elements.
#include <algorithm>
#include <bit>

#include "backend/gpu/rules.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::gpu {
namespace {

namespace step = loop::step;

constexpr int64_t kUsualThreads = 256;
constexpr int64_t kFewestThreads = 32;
constexpr int64_t kTermsPerThread = 4;
constexpr int64_t kMostUnrolled = 16;
// To keep a multiprocessor busy.
constexpr double kThreadsWanted = 512;
constexpr double kBlocksWanted = 2;
// The terms of one part of a long reduction.
constexpr int64_t kPartForBlock = 8192;
constexpr int64_t kPartForThread = 64;
// For the partial results of one reduction.
constexpr int64_t kSharedBytesPerThread = 9;
// With less, threads do not combine their results.
constexpr int64_t kLeastSharedBytes = 512;

// Whether neighbouring threads should take neighbouring terms, and not neighbouring results.
bool runs_along_terms(const Block& reduction) {
  if (typical_count(reduction.reduced) < kFewestThreads) return false;
  expr::Analyzer analyzer;
  bind_axes(analyzer, reduction);
  const Expr flat = loop::with_flat_loads(reduction.value, analyzer);
  const auto score = [&](const std::vector<loop::Axis>& axes) {
    const auto last =
        std::find_if(axes.rbegin(), axes.rend(), [](const loop::Axis& axis) { return axis.extent != 1; });
    return last == axes.rend() ? INT32_MIN : loop::contiguity(flat, last->variable);
  };
  return score(reduction.reduced) > score(reduction.spatial) ||
         typical_count(reduction.spatial) < kFewestThreads;
}

int64_t choose_threads(const Site& site, const std::string& block, double wanted, int64_t most) {
  const auto usual = static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<double>(wanted, kFewestThreads, kUsualThreads))));
  std::vector<int64_t> others;
  for (int64_t threads = kFewestThreads; threads <= std::min(most, kUsualThreads); threads *= 2)
    others.push_back(threads);
  return loop::choose_number(site.chooser, "threads " + block, std::min(usual, most), others);
}

bool can_combine(const Site& site) { return site.target.shared_bytes >= kLeastSharedBytes; }

// For threads that combine their results in shared memory.
int choose_lanes(const Site& site, const std::string& block, double terms, size_t reductions) {
  const uint64_t fitting =
      site.target.shared_bytes / (kSharedBytesPerThread * static_cast<int64_t>(reductions));
  const auto most =
      static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(fitting, 1, site.target.threads)));
  return static_cast<int>(choose_threads(site, block, terms / kTermsPerThread, most));
}

std::vector<std::string> reduction_loops(const Schedule& schedule, const Block& block) {
  const std::vector<std::string> loops = schedule.loops(block.output.name());
  return {loops.end() - std::ssize(block.reduced), loops.end()};
}

bool can_take(const Schedule& schedule, const std::string& name) {
  return has(schedule.blocks(), name) && schedule.block(name).combiner && schedule.is_movable(name);
}

// The axes of `last` that choose a row, and a reduction that it reads.
struct Rows {
  std::vector<bool> has_axis;
  double count = 1;
  std::optional<Block> reduction;
};

Rows rows_of(const Schedule& schedule, const Block& last) {
  std::vector<Expr> loads = loop::loads_in(last.value);
  std::erase_if(loads, [&](const Expr& load) { return !can_take(schedule, load.buffer().name()); });
  while (true) {
    Rows rows;
    for (const loop::Axis& axis : last.spatial) {
      rows.has_axis.push_back(
          loads.empty() || axis.extent == 1 ||
          std::ranges::any_of(loads, [&](const Expr& load) { return contains(load, axis.variable); }));
      if (rows.has_axis.back()) rows.count *= typical(axis.extent);
    }
    if (loads.empty()) return rows;
    // One that several rows share would be computed for each.
    const auto is_shared = [&](const Expr& load) {
      return typical(element_count(load.buffer().shape())) < rows.count;
    };
    if (!has(rows.has_axis, true)) {
      loads.clear();
    } else if (std::erase_if(loads, is_shared) == 0) {
      rows.reduction = schedule.block(loads.front().buffer().name());
      return rows;
    }
  }
}

// Moves into the loop each reduction of which a row needs one result of its own.
std::vector<Block> take_reductions(Schedule& schedule, const std::string& row_loop, double rows) {
  std::vector<Block> taken;
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (!can_take(schedule, name)) continue;
    const Block block = schedule.block(name);
    const std::vector<std::string> readers = schedule.readers(name);
    const auto is_inside = [&](const std::string& reader) { return has(schedule.loops(reader), row_loop); };
    if (readers.empty() || !std::ranges::all_of(readers, is_inside) || typical_count(block.spatial) < rows)
      continue;
    Schedule moved = schedule;
    const std::vector<std::string> own = schedule.loops(name);
    moved.apply(step::ComputeAt{name, row_loop});
    if (std::any_of(own.begin(), own.begin() + std::ssize(block.spatial),
                    [&](const std::string& loop) { return moved.largest_extent(loop) > 1; }))
      continue;
    schedule = std::move(moved);
    taken.push_back(block);
  }
  return taken;
}

}  // namespace

void spread_reduction(const Site& site, const std::string& name) {
  const Block block = site.schedule.block(name);
  if (!block.combiner) return;
  const bool is_for_blocks = runs_along_terms(block);
  const int64_t part = is_for_blocks ? kPartForBlock : kPartForThread;
  const double wanted =
      static_cast<double>(site.target.multiprocessors) * (is_for_blocks ? kBlocksWanted : kThreadsWanted);
  if (typical_count(block.spatial) >= wanted || typical_count(block.reduced) < 4 * static_cast<double>(part))
    return;
  const int64_t terms = loop::choose_number(site.chooser, "part " + name, part, {0, part / 2, part * 2});
  if (terms == 0) return;
  const std::string all = site.schedule.fuse(reduction_loops(site.schedule, block));
  site.schedule.rfactor(site.schedule.split(all, terms).outer, is_for_blocks ? -1 : 0);
}

void schedule_rows(const Site& site, const std::string& name) {
  Schedule& schedule = site.schedule;
  const Block original = schedule.block(name);
  if (original.spatial.empty()) {
    if (original.combiner && can_combine(site))
      schedule.apply(step::Vectorize{schedule.fuse(schedule.loops(name)),
                                     choose_lanes(site, name, typical_count(original.reduced), 1)});
    return;
  }
  if (original.combiner) schedule.cache_write(name);  // so that it sums in registers

  const Rows rows = rows_of(schedule, schedule.block(name));
  std::vector<std::string> outer, inner;
  const std::vector<std::string> loops = schedule.loops(name);
  for (size_t i = 0; i < loops.size(); ++i) (rows.has_axis[i] ? outer : inner).push_back(loops[i]);
  if (concatenated(outer, inner) != loops) schedule.apply(step::Reorder{concatenated(outer, inner)});
  const std::string row = schedule.fuse(outer);

  if (rows.reduction && can_combine(site) && runs_along_terms(*rows.reduction)) {
    const std::vector<Block> reductions = take_reductions(schedule, row, rows.count);
    const int lanes = choose_lanes(site, name, typical_count(rows.reduction->reduced),
                                   std::max<size_t>(reductions.size(), 1));
    for (const Block& reduction : reductions)
      schedule.apply(step::Vectorize{schedule.fuse(reduction_loops(schedule, reduction)), lanes});
    if (!inner.empty()) schedule.apply(step::Vectorize{schedule.fuse(inner), lanes});
    schedule.apply(step::Bind{row, "blockIdx.x"});
    return;
  }
  const double wanted = rows.count / static_cast<double>(site.target.multiprocessors);
  const auto [block, thread] = schedule.split(row, choose_threads(site, name, wanted, site.target.threads));
  if (!take_reductions(schedule, thread, rows.count).empty())
    schedule.apply(step::Pragma{thread, "auto_unroll_max_step", kMostUnrolled});
  schedule.apply(step::Bind{block, "blockIdx.x"});
  schedule.apply(step::Bind{thread, "threadIdx.x"});
}

}  // namespace tilery::gpu
