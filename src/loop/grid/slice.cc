#include "loop/grid/slice.h"

#include "expr/simplify.h"
#include "loop/grid/statements.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {

Expr Side::count() const { return simplify(element_count(extents_of(axes))); }

Expr Side::tiles() const { return simplify(ceil_div(count(), tile_size)); }

int64_t Side::longest_run(int64_t most) const {
  int64_t run = axes.empty() ? 1 : std::min(most, tile_size);
  while (run > 1 && simplify(floor_mod(axes.back().extent, run)) != 0) run /= 2;
  return run;
}

Expr Side::locate(const Expr& run, int64_t run_length, const Expr& lane,
                  expr::Substitution& axes_values) const {
  Shape runs = extents_of(axes);
  if (!runs.empty()) runs.back() = simplify(floor_div(runs.back(), run_length));
  Indices position = unflatten_index(run, runs);
  if (!runs.empty()) position.back() = position.back() * run_length + lane;
  for (size_t i = 0; i < axes.size(); ++i) axes_values[axes[i].variable] = position[i];
  return less(run, element_count(runs));
}

Slice::Slice(const std::string& name, Expr factor, Side side, Side depth, const TileShape& shape, Expr thread)
    : factor_(std::move(factor)),
      side_(std::move(side)),
      depth_(std::move(depth)),
      thread_(std::move(thread)),
      threads_(shape.threads()),
      stages_(shape.stages) {
  expr::Analyzer analyzer;
  for (const Axis& axis : concatenated(side_.axes, depth_.axes)) analyzer.bind(axis.variable, axis.extent);
  const Expr flat = with_flat_loads(factor_, analyzer);
  const auto score = [&](const Side& along) {
    return along.axes.empty() ? INT32_MIN : contiguity(flat, along.axes.back().variable);
  };
  is_fetched_along_depth_ = score(depth_) >= score(side_);
  // Tensor cores are fed either way, but a thread reads its own rows or columns as vectors.
  is_stored_along_depth_ = is_fetched_along_depth_ && shape.uses_tensor_cores;

  const DType type = factor_.dtype();
  run_ = (is_fetched_along_depth_ ? depth_ : side_).longest_run(kVectorBytes / size_in_bytes(type));
  const int64_t runs = side_.tile_size * depth_.tile_size / run_;
  registers_ = Buffer(name + "_next", type, {(runs + threads_ - 1) / threads_, run_});
  shared_ = Buffer(name, type,
                   is_stored_along_depth_ ? Shape{stages_, side_.tile_size, padded(depth_.tile_size, type)}
                                          : Shape{stages_, depth_.tile_size, padded(side_.tile_size, type)});
}

Slice::Slice(Buffer buffer, int64_t depth) : side_{}, depth_{{}, depth}, shared_(std::move(buffer)) {}

Body Slice::allocate() const {
  if (!factor_.defined()) return {{Allocate{shared_, Scope::Shared}}};
  return {{Allocate{shared_, Scope::Shared}}, {Allocate{registers_, Scope::Stack}}};
}

Body Slice::for_each_run(const RunWriter& write) const {
  if (!factor_.defined()) return {};
  const int64_t runs_in_line = (is_fetched_along_depth_ ? depth_ : side_).tile_size / run_;
  return {unrolled("round", *registers_.shape()[0].as_integer(), [&](const Expr& round) -> Body {
    const Expr lane = expr::variable("lane");
    const Expr number = round * threads_ + thread_;
    Expr side = floor_div(number, runs_in_line);
    Expr depth = floor_mod(number, runs_in_line) * run_;
    if (!is_fetched_along_depth_) std::swap(side, depth);
    return {{If{less(number, side_.tile_size * depth_.tile_size / run_),
                write(registers_({round, lane}), side, depth, lane)}}};
  })};
}

Body Slice::fetch(const Expr& side_tile, const Expr& depth_tile) const {
  return for_each_run([&](const Expr& registers, const Expr& side, const Expr& depth, const Expr& lane) {
    expr::Substitution axes;
    const auto locate = [&](const Side& along, const Expr& tile, const Expr& offset, bool has_runs) {
      const int64_t run = has_runs ? run_ : 1;
      return along.locate(simplify(floor_div(tile * along.tile_size + offset, run)), run, has_runs ? lane : 0,
                          axes);
    };
    const Expr exists = locate(side_, side_tile, side, !is_fetched_along_depth_) &
                        locate(depth_, depth_tile, depth, is_fetched_along_depth_);
    return assign_run(lane, run_, registers,
                      if_then_else(exists, substitute(factor_, axes), expr::integer(dtype(), 0)));
  });
}

Body Slice::put(const Expr& step) const {
  return for_each_run([&](const Expr& registers, const Expr& side, const Expr& depth, const Expr& lane) {
    return assign_run(
        lane, run_,
        is_fetched_along_depth_ ? element(step, side, depth + lane) : element(step, side + lane, depth),
        registers);
  });
}

Expr Slice::element(const Expr& step, const Expr& side, const Expr& depth) const {
  if (!factor_.defined()) return shared_({side, step * depth_.tile_size + depth});
  const Expr stage = floor_mod(step, stages_);
  return is_stored_along_depth_ ? shared_({stage, side, depth}) : shared_({stage, depth, side});
}

}  // namespace tilery::loop
