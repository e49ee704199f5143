#include "loop/lower/register_tile.h"

#include <algorithm>
#include <array>

#include "expr/polynomial.h"
#include "loop/locate.h"
#include "loop/lower/widen.h"
#include "loop/region.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

using expr::Op;
using expr::Polynomial;

constexpr int64_t kCacheLine = 64;
// An innermost reduction this short is written out.
constexpr int64_t kShortReduction = 4;
// A tile with no more multiply-adds than this does two steps per iteration, to hide the loop's own cost.
constexpr int64_t kFewMultiplyAdds = 16;
// A single row uses each weight once, and memory is faster when it is read at several places.
constexpr int64_t kStreams = 4;
// Smaller rows are probably still in the second-level cache.
constexpr int64_t kFewestBytesToPrefetch = 512 << 10;
// Those of the whole panels and of the last.
constexpr size_t kMostWidths = 2;

Expr add_let(Body& body, const std::string& name, const Expr& value) {
  Expr variable = expr::variable(name, value.type());
  body.push_back({Let{variable, value}});
  return variable;
}

// Makes each iteration of a loop do `count` of its steps, which must divide its extent.
void unroll_steps(For& loop, int64_t count, bool are_far_apart) {
  const Expr step = loop.variable;
  For parts{expr::variable("part"), count, Unrolled{}, std::move(loop.body)};
  loop = {expr::variable(step.name()), *loop.extent.as_integer() / count};
  substitute(parts.body, {{step, are_far_apart ? loop.variable + parts.variable * loop.extent
                                               : loop.variable * count + parts.variable}});
  loop.body.push_back({std::move(parts)});
}

class TileWriter {
 public:
  TileWriter(For& head, expr::Analyzer& analyzer)
      : tile_(std::get<Tensorized>(head.kind)), reduction_(perfect_nest(head)), analyzer_(analyzer) {
    bind_loops(analyzer_, reduction_);
    columns_ = reduction_.back();
    rows_ = reduction_[reduction_.size() - 2];
    reduction_.resize(reduction_.size() - 2);
    store_ = columns_->body.at(0).as<Store>();
    panel_vectors_ = vectors_for(largest_value(columns_->extent, analyzer_));
    analyzer_.bind(lane_, tile_.lanes);
    factors_ = {store_->value.operand(1).operand(0), store_->value.operand(1).operand(1)};
    pair_short_factors();
  }

  Body write() {
    const auto widths = possible_values(columns_->extent, analyzer_);
    if (!widths || widths->size() > kMostWidths) return write_columns(columns_->extent, panel_vectors_);
    Body variants;
    for (const int64_t width : *widths)
      variants = {{If{equal(columns_->extent, width), write_columns(width, vectors_for(width)),
                      std::move(variants)}}};
    return variants;
  }

 private:
  int64_t vectors_for(int64_t width) const { return (width + tile_.lanes - 1) / tile_.lanes; }

  Body write_columns(const Expr& width, int64_t vectors) {
    width_ = width;
    vectors_ = vectors;
    const auto counts = possible_values(rows_->extent, analyzer_);
    const int64_t most = largest_value(rows_->extent, analyzer_);
    Body variants;
    for (int64_t count = std::max<int64_t>(analyzer_.bounds(rows_->extent).min, 1);
         count <= most && vectors > 0; ++count) {
      if (counts && !has(*counts, count)) continue;
      variants = {{If{equal(rows_->extent, count), write_rows(count), std::move(variants)}}};
    }
    return variants;
  }

  // Where the rows hold int16, each step of the reduction takes two terms.
  void pair_short_factors() {
    For& innermost = *reduction_.back();
    const DType columns = without_cast(factors_[1]).dtype();
    has_pairs_ = store_->buffer.dtype() == DType::Int32 &&
                 without_cast(factors_[0]).dtype() == DType::Int16 &&
                 (columns == DType::Int8 || columns == DType::Int16) && tile_.lanes > 1 &&
                 innermost.extent.as_integer().value_or(1) % 2 == 0 &&
                 std::ranges::all_of(factors_, [](const Expr& e) { return !loads_in(e).empty(); });
    if (!has_pairs_) return;
    const Expr& k = innermost.variable;
    for (Expr& factor : factors_)
      factor = (substitute(factor, {{k, 2 * k}}) & 0xFFFF) | (substitute(factor, {{k, 2 * k + 1}}) << 16);
    innermost.extent = *innermost.extent.as_integer() / 2;
  }

  Expr multiply_add(const Expr& a, const Expr& b, const Expr& sum) const {
    return has_pairs_ ? sum + apply(Op::DotPairs, {a, b}) : mul_add(a, b, sum);
  }

  Expr factor(size_t i) const { return factors_.at(i); }
  Indices slot(int64_t row, int64_t vector) const {
    return {expr::ramp((row * vectors_ + vector) * tile_.lanes, 1, tile_.lanes)};
  }

  Expr at(const Expr& e, int64_t row, int64_t vector) {
    return analyzer_.simplify(
        substitute(e, {{rows_->variable, row}, {columns_->variable, lane_ + vector * tile_.lanes}}));
  }

  // How many of the lanes of this vector are columns of the tile; may be zero.
  Expr active_lanes(int64_t vector) {
    return analyzer_.simplify(minimum(maximum(width_ - vector * tile_.lanes, 0), tile_.lanes));
  }

  Body write_rows(int64_t rows) {
    const Buffer sums(store_->buffer.name() + ".sums", store_->buffer.dtype(),
                      {rows * vectors_ * tile_.lanes});
    Body body{{Allocate{sums, Scope::Stack}}};
    std::vector<Expr> row_factors;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t vector = 0; vector < vectors_; ++vector) {
        body.push_back(
            {Store{sums, slot(row, vector), broadcast(expr::integer(sums.dtype(), 0), tile_.lanes)}});
      }
      row_factors.push_back(hoist_addresses(at(factor(0), row, 0), body));
    }
    std::vector<Expr> column_factors;
    for (int64_t vector = 0; vector < vectors_; ++vector)
      column_factors.push_back(load_columns(vector, body));

    Body step;
    for (Expr& columns : column_factors) columns = add_let(step, "b", columns);
    for (int64_t row = 0; row < rows; ++row) {
      const Expr a = add_let(step, "a", broadcast(row_factors[row], tile_.lanes));
      for (int64_t vector = 0; vector < vectors_; ++vector) {
        step.push_back({Store{sums, slot(row, vector),
                              multiply_add(a, column_factors[vector], sums(slot(row, vector)))}});
      }
    }
    if (tile_.prefetch_parts.defined()) {
      prefetch_next_panel(body, step);
      prefetch_next_rows(rows, body, step);
    }
    body.push_back(reduction_loops(std::move(step), rows * vectors_));
    body.push_back({If{equal(width_, vectors_ * tile_.lanes), store_sums(sums, rows, false),
                       store_sums(sums, rows, true)}});
    return body;
  }

  Expr load_columns(int64_t vector, Body& before) {
    const Expr element = hoist_addresses(at(factor(1), 0, vector), before);
    if (tile_.padding == Tensorized::Padding::Tile) return widen(element, {lane_, tile_.lanes});
    const Expr active = active_lanes(vector);
    const Expr loaded = tile_.padding == Tensorized::Padding::Vector
                            ? widen(element, {lane_, tile_.lanes})
                            : widen(element, {lane_, tile_.lanes, first_lanes(active, tile_.lanes)});
    return if_then_else(less(0, active), loaded, expr::integer(element.dtype(), 0));
  }

  bool moves_in_tile(const Expr& e) const {
    return contains(e, lane_) ||
           std::ranges::any_of(reduction_, [&](const For* loop) { return contains(e, loop->variable); });
  }

  // Computes the part of an index that the reduction does not change in `before`. Indices that differ by a
  // constant share that part, which leaves the inner loop with few pointers.
  Expr hoist_index(const Expr& index, Body& before) {
    Polynomial fixed;
    Polynomial moving;
    const Polynomial whole(index);
    for (const Polynomial::Term& term : whole.terms()) {
      const Polynomial part(term);
      const bool stays =
          term.atoms.empty() || moves_in_tile(part.to_expr()) || !loads_in(part.to_expr()).empty();
      (stays ? moving : fixed) = (stays ? moving : fixed) + part;
    }
    const Expr base = fixed.to_expr();
    for (const Stmt& stmt : before) {
      if (const Let* let = stmt.as<Let>(); let && let->value == base) return let->variable + moving.to_expr();
    }
    return add_let(before, "base", base) + moving.to_expr();
  }

  Expr hoist_addresses(const Expr& root, Body& before) {
    return rewrite(root, [&](const Expr& e) {
      return e.op() == Op::Load ? e.buffer()({hoist_index(e.operand(0), before)}) : e;
    });
  }

  // Weights come from memory, and the hardware would only start on a panel when the first tile stalls on it.
  void prefetch_next_panel(Body& before, Body& step) {
    const Expr panel = substitute(factor(1), {{columns_->variable, 0}});
    if (panel.op() != Op::Load) return;
    Indices counters;
    Shape extents;
    expr::Substitution at_start;
    for (const For* loop : reduction_) {
      counters.push_back(loop->variable);
      extents.push_back(loop->extent);
      at_start[loop->variable] = 0;
    }
    const int64_t width = panel_vectors_ * tile_.lanes;
    const Expr elements_per_step = analyzer_.simplify(ceil_div(width, maximum(tile_.prefetch_parts, 1)));
    const int64_t most = std::min(analyzer_.bounds(elements_per_step).max, width);
    const Expr share =
        elements_per_step.as_integer() ? elements_per_step : add_let(before, "share", elements_per_step);
    const Expr steps = element_count(extents);
    const Expr next = substitute(panel.operand(0), at_start) + steps * (width * tile_.panels_ahead);
    const Expr first = hoist_index(
        analyzer_.simplify(next + (tile_.prefetch_part * steps + flatten_index(counters, extents)) * share),
        before);
    for (int64_t offset = 0; offset < most; offset += kCacheLine / size_in_bytes(panel.dtype())) {
      step.push_back({Prefetch{panel.buffer(), first + offset}});
    }
  }

  // The hardware loses track of several short rows that are read side by side. If they follow each other in
  // memory, each step fetches as many elements of the next tile's rows as it uses of its own.
  void prefetch_next_rows(int64_t rows, Body& before, Body& step) {
    const Expr first = at(factor(0), 0, 0);
    const Expr second = at(factor(0), 1, 0);
    const For& depth = *reduction_.back();
    if (rows == 1 || first.op() != Op::Load || second.op() != Op::Load || can_fail(first.operand(0)) ||
        analyzer_.simplify(second.operand(0) - first.operand(0)) != depth.extent ||
        analyzer_.bounds(size_in_bytes(first.buffer())).max < kFewestBytesToPrefetch)
      return;
    const Expr next =
        substitute(first.operand(0), {{depth.variable, 0}}) + (depth.extent + depth.variable) * rows;
    step.push_back({Prefetch{first.buffer(), hoist_index(analyzer_.simplify(next), before)}});
  }

  Stmt reduction_loops(Body step, int64_t multiply_adds) const {
    const For& innermost = *reduction_.back();
    Stmt nest{For{innermost.variable, innermost.extent, Serial{}, std::move(step)}};
    For& loop = *nest.as<For>();
    const std::optional<int64_t> extent = loop.extent.as_integer();
    if (extent && *extent <= kShortReduction) {
      loop.kind = Unrolled{};
    } else if (extent && *extent % kStreams == 0 && largest_value(rows_->extent, analyzer_) == 1) {
      unroll_steps(loop, kStreams, /*are_far_apart=*/true);
    } else if (extent && *extent % 2 == 0 && multiply_adds <= kFewMultiplyAdds) {
      unroll_steps(loop, 2, /*are_far_apart=*/false);
    }
    for (size_t i = reduction_.size() - 1; i-- > 0;)
      nest = {For{reduction_[i]->variable, reduction_[i]->extent, Serial{}, {std::move(nest)}}};
    return nest;
  }

  Body store_sums(const Buffer& sums, int64_t rows, bool is_partial) {
    Body body;
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      const Expr active = is_partial ? active_lanes(vector) : tile_.lanes;
      const Lanes lanes{lane_, tile_.lanes, first_lanes(active, tile_.lanes)};
      Body stores;
      for (int64_t row = 0; row < rows; ++row) {
        const Expr index = at(store_->indices[0], row, vector);
        Expr sum = sums(slot(row, vector));
        if (tile_.adds_to_result) sum = sum + widen(store_->buffer({index}), lanes);
        stores.push_back({store_lanes(store_->buffer, index, sum, lanes)});
      }
      body.push_back({If{less(0, active), std::move(stores)}});
    }
    return body;
  }

  const Tensorized& tile_;
  std::vector<For*> reduction_;
  expr::Analyzer& analyzer_;
  const For* rows_;
  const For* columns_;
  const Store* store_;
  int64_t panel_vectors_;
  std::array<Expr, 2> factors_;
  bool has_pairs_ = false;
  // Of the variant that is being written.
  Expr width_;
  int64_t vectors_ = 0;
  Expr lane_ = expr::variable("lane");
};

}  // namespace

void expand_register_tiles(Body& body) {
  expand_loops(body, [](For& loop, expr::Analyzer& analyzer) -> std::optional<Body> {
    if (!std::holds_alternative<Tensorized>(loop.kind)) return std::nullopt;
    return TileWriter(loop, analyzer).write();
  });
}

}  // namespace tilery::loop
