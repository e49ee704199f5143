#include "backend/cpu/structure.h"

#include <algorithm>

#include "expr/polynomial.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

using expr::Op;
using loop::Axis;

constexpr int64_t kTypicalDimension = 128;
// With fewer columns, most of every vector in a tile would be padding.
constexpr int64_t kFewestColumns = 4;

bool is_contraction(const Block& block) {
  if (block.combiner != loop::Combiner::Sum || block.value.op() != Op::Mul || block.spatial.size() < 2)
    return false;
  const Axis& columns = block.spatial.back();
  return bounds(columns.extent).max >= kFewestColumns &&
         !contains(block.value.operand(0), columns.variable) &&
         contains(block.value.operand(1), columns.variable) && row_axes(block).count > 0;
}

// How many loads are contiguous along the axis, less those that jump.
int contiguity(const Expr& flat_value, const Axis& axis) {
  int score = 0;
  for (const Expr& load : loop::loads_in(flat_value)) {
    if (contains(load, axis.variable)) score += stride_of(load.operand(0), axis.variable) == Expr(1) ? 1 : -1;
  }
  return score;
}

}  // namespace

Structure structure_of(const Block& block) {
  if (!block.combiner) return Structure::Map;
  if (is_contraction(block)) return Structure::Contraction;
  if (block.spatial.empty() || typical(block.spatial.back().extent) < kFewestColumns)
    return Structure::RowReduction;
  // A short row, such as that of a pooling window, would leave most lanes idle however well it loads.
  if (typical(block.reduced.back().extent) < 2 * kFewestColumns) return Structure::Window;
  const Expr flat = with_flat_loads(block, block.value);
  return contiguity(flat, block.reduced.back()) > contiguity(flat, block.spatial.back())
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

double typical(const Expr& size) {
  if (size.as_integer()) return static_cast<double>(*size.as_integer());
  const Expr value = rewrite(size, [](const Expr& e) {
    if (e.op() != Op::Variable) return e;
    return Expr(std::clamp(kTypicalDimension, e.declared_range().min, e.declared_range().max));
  });
  return static_cast<double>(value.as_integer().value_or(kTypicalDimension));
}

double typical_count(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= typical(axis.extent);
  return count;
}

Expr with_flat_loads(const Block& block, const Expr& value) {
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  return analyzer.simplify(rewrite(value, [](const Expr& e) {
    if (e.op() != Op::Load) return e;
    const expr::Buffer& buffer = e.buffer();
    return expr::Buffer(buffer.name(), buffer.dtype(),
                        {element_count(buffer.shape())})({flatten_index(e.operands(), buffer.shape())});
  }));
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

std::optional<Block> reduction_finished_by(const Schedule& schedule, const Block& block) {
  if (block.combiner) return std::nullopt;
  loop::Indices same_element;
  for (const Axis& axis : block.spatial) same_element.push_back(axis.extent == 1 ? Expr(0) : axis.variable);
  const std::vector<Expr> loads = loop::loads_in(block.value);
  const std::vector<std::string> blocks = schedule.blocks();
  for (const Expr& load : loads) {
    const expr::Buffer& buffer = load.buffer();
    if (!has(blocks, buffer.name()) || buffer.shape() != block.output.shape() || load != buffer(same_element))
      continue;
    if (std::ranges::count(loads, buffer, &Expr::buffer) > 1) continue;
    Block producer = schedule.block(buffer.name());
    if (producer.combiner && schedule.is_movable(buffer.name()) &&
        schedule.readers(buffer.name()).size() == 1)
      return producer;
  }
  return std::nullopt;
}

}  // namespace tilery::cpu
