#include "backend/cpu/structure.h"

#include <algorithm>

#include "expr/polynomial.h"
#include "loop/walk.h"

namespace tilery::cpu {
namespace {

using expr::Op;
using loop::Axis;

// With fewer columns, most of every vector would be padding.
constexpr int64_t kFewestColumns = 4;
constexpr int64_t kLongAxis = 1024;
constexpr int64_t kMostFormulas = 8;

bool is_contraction(const Block& block) {
  if (block.combiner != loop::Combiner::Sum || block.value.op() != Op::Mul || block.spatial.size() < 2)
    return false;
  const Axis& columns = block.spatial.back();
  return !contains(block.value.operand(0), columns.variable) &&
         contains(block.value.operand(1), columns.variable) && row_axes(block).count > 0;
}

}  // namespace

Structure structure_of(const Block& block) {
  if (!block.combiner) return selector_axis(block) ? Structure::Transform : Structure::Map;
  if (is_contraction(block)) return Structure::Contraction;
  if (block.spatial.empty() || typical(block.spatial.back().extent) < kFewestColumns)
    return Structure::RowReduction;
  // A short row, such as that of a pooling window, would leave most lanes idle however well it loads.
  if (typical(block.reduced.back().extent) < 2 * kFewestColumns) return Structure::Window;
  const Expr flat = with_flat_loads(block, block.value);
  return loop::contiguity(flat, block.reduced.back().variable) >
                 loop::contiguity(flat, block.spatial.back().variable)
             ? Structure::RowReduction
             : Structure::Window;
}

RowAxes row_axes(const Block& contraction) {
  RowAxes best;
  RowAxes run;
  double most_rows = -1;
  for (int i = 0; i + 1 < std::ssize(contraction.spatial); ++i) {
    if (contains(contraction.value.operand(1), contraction.spatial[i].variable)) {
      run = {i + 1, 0};
      continue;
    }
    ++run.count;
    if (const double rows = typical_count(std::span(contraction.spatial).subspan(run.first, run.count));
        rows >= most_rows) {
      best = run;
      most_rows = rows;
    }
  }
  return best;
}

std::optional<size_t> selector_axis(const Block& block) {
  const Expr& value = block.value;
  if (value.op() != Op::IfThenElse || value.operand(0).op() != Op::Equal || loop::loads_in(value).size() < 3)
    return std::nullopt;
  for (size_t i = 0; i + 1 < block.spatial.size(); ++i) {
    const Axis& axis = block.spatial[i];
    if (value.operand(0) == equal(axis.variable, 0) && bounds(axis.extent).max <= kMostFormulas) return i;
  }
  return std::nullopt;
}

int64_t grain_of(const Block& block, size_t axis) {
  int64_t grain = 1;
  for_each_node(block.value, [&](const Expr& e) {
    if (e.op() == Op::FloorMod && e.operand(0) == block.spatial[axis].variable)
      grain = std::max(grain, e.operand(1).as_integer().value_or(1));
  });
  return grain;
}

bool may_be_long_both_ways(std::span<const Expr> shape) {
  return shape.size() >= 2 && std::ranges::all_of(shape.last(2), [](const Expr& size) {
           return typical(size) >= (size.as_integer() ? kLongAxis : loop::kTypicalDimension);
         });
}

Expr with_flat_loads(const Block& block, const Expr& value) {
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  return loop::with_flat_loads(value, analyzer);
}

bool is_affine_in(const Expr& value, const Expr& axis) {
  return !any_node(value, [&](const Expr& e) { return e.dtype() == DType::Index && !stride_of(e, axis); });
}

int lanes_along(const Block& block, const Axis& axis, const Hardware& hardware) {
  int widest = size_in_bytes(block.output.dtype());
  for_each_node(block.value, [&](const Expr& e) {
    if (e.dtype() != DType::Index && size_in_bytes(e.dtype()) > widest && contains(e, axis.variable))
      widest = size_in_bytes(e.dtype());
  });
  return hardware.vector_bytes / widest;
}

int lanes_for_map(const Block& map, const Axis& axis, int64_t extent, const Hardware& hardware) {
  const int lanes = lanes_along(map, axis, hardware);
  const bool is_long =
      any_node(map.value, [](const Expr& e) { return e.op() >= Op::Exp && e.op() <= Op::Erf; });
  return is_long && (extent % (2 * int64_t{lanes}) == 0 || extent > 8 * int64_t{lanes}) ? 2 * lanes : lanes;
}

}  // namespace tilery::cpu
