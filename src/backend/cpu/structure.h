// What the schedule rules ask about a block.
#pragma once

#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "target/hardware.h"

namespace tilery::cpu {

using expr::Expr;
using loop::Block;
using loop::Schedule;
using loop::typical;
using loop::typical_count;
using target::Hardware;

enum class Structure {
  Map,           // no reduction
  Transform,     // a map that has a formula of its own for each index of a short axis
  Contraction,   // a matrix product in some guise: a sum of products with rows and columns
  RowReduction,  // its vectors run along the last reduced axis
  Window,        // any other reduction: its vectors run along the last spatial axis
};

Structure structure_of(const Block& block);
// Whether a reduction is computed in register tiles.
inline bool is_tiled(const Block& block) {
  return structure_of(block) == Structure::Contraction || structure_of(block) == Structure::Window;
}

// The spatial axes [first, first + count) that a contraction's second factor does not use.
struct RowAxes {
  int first = 0;
  int count = 0;
};
RowAxes row_axes(const Block& contraction);

// The axis that chooses a transform's formula, if the block is one.
std::optional<size_t> selector_axis(const Block& block);
// The size of the pieces in which a block reads along one of its axes: 4 if an index is `axis % 4`.
int64_t grain_of(const Block& block, size_t axis);

// Whether both of the last two axes are or may be far longer than is typical, as those of attention's scores.
bool may_be_long_both_ways(std::span<const Expr> shape);

// The block's value with each load's indices made one, to show how memory is walked.
Expr with_flat_loads(const Block& block, const Expr& value);
// Whether every index in `value` moves by a fixed stride along `axis`.
bool is_affine_in(const Expr& value, const Expr& axis);

// How many of the block's elements fill a vector, when it runs along `axis`.
int lanes_along(const Block& block, const loop::Axis& axis, const Hardware& hardware);
// Twice that for a long formula, whose two halves then hide each other's latency.
int lanes_for_map(const Block& map, const loop::Axis& axis, int64_t extent, const Hardware& hardware);

}  // namespace tilery::cpu
