#include "loop/grid/product.h"

#include <algorithm>
#include <bit>

#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/locate.h"
#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

using expr::Op;

constexpr int64_t kLongestSide = 256;
constexpr int64_t kLongestThreadSide = 16;

Body& body_of(const Function& function) { return const_cast<Body&>(function.body); }

bool uses_any(const Expr& e, const std::vector<Axis>& axes) {
  return std::ranges::any_of(axes, [&](const Axis& axis) { return contains(e, axis.variable); });
}

std::vector<Axis> without_units(std::vector<Axis> axes) {
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  return axes;
}

Expr simplified_value(const Block& block) {
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  return analyzer.simplify(block.value);
}

// Undefined if there is none.
Expr narrowed(const Expr& e, DType type) {
  if (e.op() == Op::Cast && e.operand(0).dtype() == type) return e.operand(0);
  if (e.op() == Op::Constant && cast(e.dtype(), cast(type, e)) == e) return cast(type, e);
  if (e.op() != Op::IfThenElse && e.op() != Op::Select) return {};
  const Expr a = narrowed(e.operand(1), type);
  const Expr b = narrowed(e.operand(2), type);
  return a.defined() && b.defined() ? apply(e.op(), {e.operand(0), a, b}) : Expr();
}

// Rewrites the blocks that a left factor reads in terms of its own product's axes, from the last to the
// first.
class Recomputation {
 public:
  Recomputation(const Block& block, Tile& tile) : tile_(tile), values_{tile.product.left} {
    bind_axes(analyzer_, block);
  }

  void add_statistic(const Block& block) {
    const std::vector<Axis> along = without_units(block.reduced);
    const Axis& depth = tile_.product.depth.front();
    const Expr load = only_load_of(block);
    if (along.size() != 1 || !analyzer_.can_prove(equal(along[0].extent, depth.extent)) ||
        contains(load, depth.variable))
      throw invalid_input("{} does not reduce along a row of the first factor", block.output.name());
    const Expr term =
        analyzer_.simplify(substitute(value_at(block, load), {{along[0].variable, depth.variable}}));
    tile_.statistics.insert(tile_.statistics.begin(), {load, *block.combiner, term});
    values_.push_back(term);
  }

  void add_scores(const Block& block) {
    Product& outer = tile_.product;
    tile_.score = only_load_of(block);
    const Expr value = value_at(block, tile_.score);
    if (!product_of(block) || value.op() != Op::Mul)
      throw invalid_input("{} is not a sum of products", block.output.name());
    Product scores{{}, {}, outer.depth, without_units(block.reduced), value.operand(0), value.operand(1)};
    if (uses_any(scores.left, scores.columns)) std::swap(scores.left, scores.right);
    if (uses_any(scores.left, scores.columns))
      throw invalid_input("both factors of {} differ along a row", block.output.name());
    // The rows of a tile must share their keys too.
    for (const Axis& axis : std::exchange(outer.rows, {}))
      (contains(scores.right, axis.variable) ? outer.batch : outer.rows).push_back(axis);
    scores.batch = outer.batch;
    scores.rows = outer.rows;
    tile_.scores = scores;
  }

 private:
  Expr only_load_of(const Block& block) {
    std::vector<Expr> loads;
    for (const Expr& value : values_) {
      for (const Expr& load : loads_in(value)) {
        if (load.buffer() == block.output) add_once(loads, load);
      }
    }
    if (loads.size() != 1)
      throw invalid_input("the first factor must read {} at one position", block.output.name());
    for (size_t d = 0; d < block.output.rank(); ++d) {
      const Expr& index = loads[0].operand(d);
      if (!loads_in(index).empty() ||
          !analyzer_.can_prove(less_equal(0, index) & less(index, block.output.shape()[d])))
        throw invalid_input("a position in {} may be out of range", block.output.name());
    }
    return loads[0];
  }

  Expr value_at(const Block& block, const Expr& load) {
    expr::Substitution position;
    for (size_t d = 0; d < block.spatial.size(); ++d) position[block.spatial[d].variable] = load.operand(d);
    return analyzer_.simplify(substitute(simplified_value(block), position));
  }

  Tile& tile_;
  std::vector<Expr> values_;
  expr::Analyzer analyzer_;
};

// A block that is never stored can be read only by what follows it in the tile.
void require_no_other_reader(const Function& function, const Buffer& buffer,
                             const std::vector<std::string>& later) {
  if (has(function.outputs, buffer)) throw invalid_input("{} is an output", buffer.name());
  for (const Location& reader : locate_readers(body_of(function), buffer)) {
    if (!reader.stmt->as<Block>() || !has(later, reader.block().output.name()))
      throw invalid_input("{} is read outside the tile", buffer.name());
  }
}

void require_size(std::string_view what, int64_t size, int64_t least, int64_t most) {
  if (size < least || size > most || !std::has_single_bit(static_cast<uint64_t>(size)))
    throw invalid_input("{} must be a power of two from {} to {}", what, least, most);
}

}  // namespace

std::optional<Product> product_of(const Block& block) {
  const Expr value = simplified_value(block);
  if (block.combiner != Combiner::Sum || value.op() != Op::Mul) return std::nullopt;
  Product product{.depth = without_units(block.reduced), .left = value.operand(0), .right = value.operand(1)};
  const std::vector<Axis> axes = without_units(block.spatial);
  if (!axes.empty() && !contains(product.right, axes.back().variable)) std::swap(product.left, product.right);
  for (const Axis& axis : axes) {
    const bool is_left = contains(product.left, axis.variable);
    (is_left == contains(product.right, axis.variable) ? product.batch
     : is_left                                         ? product.rows
                                                       : product.columns)
        .push_back(axis);
  }
  return product;
}

Expr before_widening(const Expr& factor) {
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    if (const Expr narrow = narrowed(factor, type); narrow.defined()) return narrow;
  }
  return factor;
}

std::optional<DType> tensor_core_type(const Product& product) {
  if (product.left.dtype() != DType::Float32) return std::nullopt;
  const DType type = before_widening(product.left).dtype();
  return type == before_widening(product.right).dtype() ? type : DType::Float32;
}

Tile describe_tile(const Function& function, const std::string& block, std::span<const std::string> with) {
  const auto find = [&](const std::string& name) -> const Block& {
    return locate_block(body_of(function), name).block();
  };
  const std::optional<Product> product = product_of(find(block));
  if (!product) throw invalid_input("{} is not a sum of products", block);
  Tile tile{*product};
  if (with.empty()) return tile;

  if (product->depth.size() != 1) throw invalid_input("{} must reduce along one axis", block);
  Recomputation recomputation(find(block), tile);
  std::vector<std::string> later{block};
  for (size_t i = with.size(); i-- > 0;) {
    const Block& earlier = find(with[i]);
    if (has(later, with[i])) throw invalid_input("{} is listed twice", with[i]);
    if (has(buffers_read_by({Let{{}, product->right}}), earlier.output))
      throw invalid_input("the second factor reads {}", with[i]);
    require_no_other_reader(function, earlier.output, later);
    i == 0 ? recomputation.add_scores(earlier) : recomputation.add_statistic(earlier);
    later.push_back(with[i]);
  }
  return tile;
}

void check_tile(const TileShape& shape, const Tile& tile) {
  // A warp's tile is 8 threads high and 4 wide, and tensor cores are fed 16 by 16.
  const bool is_warp = shape.uses_tensor_cores;
  require_size("a thread's rows", shape.thread_rows, is_warp ? 2 : 1, kLongestThreadSide);
  require_size("a thread's columns", shape.thread_columns, is_warp ? 4 : 1, kLongestThreadSide);
  require_size("the rows", shape.rows, shape.thread_rows * (is_warp ? 8 : 1), kLongestSide);
  require_size("the columns", shape.columns, shape.thread_columns * (is_warp ? 4 : 1), kLongestSide);
  require_size("the depth", shape.depth, is_warp ? 16 : 1, tile.scores ? shape.columns : kLongestSide);
  require_size("the stages", shape.stages, 1, 2);
  if (shape.threads() > kMostThreads)
    throw invalid_input("a block would have more than {} threads", kMostThreads);
  if (is_warp && (!tensor_core_type(tile.product) || (tile.scores && !tensor_core_type(*tile.scores))))
    throw invalid_input("tensor cores sum in float32");
}

std::optional<Block> epilogue_of(const Function& function, const Block& block) {
  const std::vector<Location> readers = locate_readers(body_of(function), block.output);
  if (has(function.outputs, block.output) || readers.size() != 1 || !readers[0].stmt->as<Block>() ||
      !is_untouched(readers[0]))
    return std::nullopt;
  const Block& reader = readers[0].block();
  if (reader.combiner || reader.output.shape() != block.output.shape()) return std::nullopt;
  Indices same_element;
  for (const Axis& axis : reader.spatial) same_element.push_back(axis.extent == 1 ? Expr(0) : axis.variable);
  for (const Expr& load : loads_in(reader.value)) {
    if (load.buffer() == block.output && load != block.output(same_element)) return std::nullopt;
  }
  return reader;
}

}  // namespace tilery::loop
