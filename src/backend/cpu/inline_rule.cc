#include <algorithm>

#include "backend/cpu/rules.h"
#include "expr/polynomial.h"
#include "loop/walk.h"

namespace tilery::cpu {
namespace {

using expr::Op;
using loop::Axis;

constexpr int64_t kAliasingBytes = 1024;
constexpr double kLongestAliasingWalk = 16;

// Whether a value is only ever a copy of an element or a constant.
bool is_view(const Expr& value) {
  if (value.op() == Op::IfThenElse) return is_view(value.operand(1)) && is_view(value.operand(2));
  return value.op() == Op::Constant || value.op() == Op::Load;
}

// The register tile can read through a view for free if it stays a plain walk through memory.
bool tile_can_read_through(const Block& contraction, const Block& map, const Expr& load) {
  if (map.value.op() != Op::Load || loop::loads_in(map.value).size() > 1) return false;
  expr::Substitution arguments;
  for (size_t i = 0; i < map.spatial.size(); ++i) arguments[map.spatial[i].variable] = load.operand(i);
  const Expr flat = with_flat_loads(contraction, substitute(map.value, arguments));
  return std::ranges::all_of(contraction.reduced, [&](const Axis& axis) {
    if (!is_affine_in(flat, axis.variable)) return false;
    // A long walk in strides of a large power of two would keep to a few sets of the cache.
    const int64_t stride =
        flat.op() == Op::Load ? stride_of(flat.operand(0), axis.variable)->as_integer().value_or(0) : 0;
    return stride == 0 || stride % (kAliasingBytes / size_in_bytes(flat.dtype())) != 0 ||
           typical(axis.extent) <= kLongestAliasingWalk;
  });
}

bool reads_elements_once(const Block& reader, const Expr& load) {
  std::vector<Axis> axes = reader.spatial;
  axes.insert(axes.end(), reader.reduced.begin(), reader.reduced.end());
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  // Each axis has an index to itself, as in a concatenation, or there are enough elements to go round.
  const bool has_own_indices = std::ranges::all_of(axes, [&](const Axis& axis) {
    return std::ranges::any_of(load.operands(), [&](const Expr& index) {
      return variables_in(index) == std::vector{axis.variable};
    });
  });
  return has_own_indices ||
         can_prove(less_equal(element_count(extents_of(axes)), element_count(load.buffer().shape())));
}

bool is_worth_inlining(const Schedule& schedule, const Block& map) {
  int uses = 0;
  bool is_reused = false;
  for (const std::string& name : schedule.readers(map.output.name())) {
    if (name.empty()) return is_view(map.value) && schedule.readers(map.output.name()).size() == 1;
    const Block reader = schedule.block(name);
    for (const Expr& load : loop::loads_in(reader.value)) {
      if (load.buffer() != map.output) continue;
      const bool is_factor = structure_of(reader) == Structure::Contraction;
      if (is_factor && (contains(reader.value.operand(1), load) || !tile_can_read_through(reader, map, load)))
        return false;
      ++uses;
      is_reused |= !reads_elements_once(reader, load);
      // Padding would be tested at every tap.
      const bool has_taps = structure_of(reader) == Structure::Transform || (reader.combiner && is_reused);
      if (has_taps && map.value.op() == Op::IfThenElse) return false;
    }
  }
  return is_view(map.value) || (uses <= 1 && !is_reused);
}

}  // namespace

void inline_cheap_maps(Schedule& schedule) {
  // Consumers first, so that each decision sees the blocks that will really do the reading.
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    const Block block = schedule.block(name);
    if (structure_of(block) == Structure::Map && schedule.is_movable(name) &&
        is_worth_inlining(schedule, block))
      schedule.apply(loop::step::Inline{name});
  }
}

}  // namespace tilery::cpu
