#include "loop/grid/cooperative_tile.h"

#include "expr/simplify.h"
#include "loop/grid/product.h"
#include "loop/grid/statements.h"
#include "loop/grid/thread_tile.h"
#include "loop/locate.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

class CooperativeWriter {
 public:
  CooperativeWriter(Tile tile, const TileShape& shape)
      : tile_(std::move(tile)),
        shape_(shape),
        own_(shape, thread_),
        rows_{tile_.product.rows, shape.rows},
        columns_{tile_.product.columns, shape.columns},
        keys_{tile_.product.depth, shape.columns},
        sums_(registers("sums", tile_.product.left.dtype())) {
    // Neighbouring blocks share their rows.
    Shape counts = extents_of(tile_.product.batch);
    counts.insert(counts.end(), {rows_.tiles(), columns_.tiles()});
    blocks_ = simplify(element_count(counts));
    const Indices position = unflatten_index(block_, counts);
    for (size_t i = 0; i < tile_.product.batch.size(); ++i)
      batch_[tile_.product.batch[i].variable] = position[i];
    row_tile_ = position[position.size() - 2];
    column_tile_ = position.back();
  }

  // `place` and `value` are in terms of the product's axes, and `value` reads the sum by `sum`.
  Stmt write(const Expr& place, const Expr& value, const Expr& sum) {
    Body body = clear(sums_);
    append(body, tile_.scores ? attend() : multiply());
    body.push_back(for_each_run(columns_, column_tile_, [&](const Run& run) -> Body {
      return {{If{run.exists, assign_run(run.lane, run.length, run.at(place),
                                         run.at(substitute(value, {{sum, sums_({run.i, run.j})}})))}}};
    }));

    substitute(body, batch_);
    append(declarations_, std::move(body));
    return grid(block_, blocks_, thread_, shape_.threads(), std::move(declarations_));
  }

 private:
  // Neighbouring elements of the thread's: (i, j), where j depends on the lane.
  struct Run {
    Expr i;
    Expr j;
    Expr lane;
    int64_t length;
    Expr exists;
    expr::Substitution axes;

    Expr at(const Expr& e) const { return substitute(e, axes); }
  };

  Stmt for_each_run(const Side& columns, const Expr& column_tile,
                    const std::function<Body(const Run&)>& write) const {
    const int64_t length = columns.longest_run(own_.column_run());
    return unrolled("i", shape_.thread_rows, [&](const Expr& i) -> Body {
      return {unrolled("run", shape_.thread_columns / length, [&](const Expr& number) {
        const Expr lane = expr::variable("lane");
        Run run{i, number * length + lane, lane, length};
        const Expr column = column_tile * shape_.columns + own_.column(number * length);
        run.exists = rows_.locate(row_tile_ * shape_.rows + own_.row(i), 1, 0, run.axes) &
                     columns.locate(simplify(floor_div(column, length)), length, lane, run.axes);
        return write(run);
      })};
    });
  }

  Buffer declared(Buffer buffer, Scope scope) {
    declarations_.push_back({Allocate{buffer, scope}});
    return buffer;
  }

  Buffer registers(const std::string& name, DType type) {
    return declared({name, type, {shape_.thread_rows, shape_.thread_columns}}, Scope::Stack);
  }

  Slice declared(Slice slice) {
    append(declarations_, slice.allocate());
    return slice;
  }

  Expr as_multiplied(const Expr& factor, const Product& product) const {
    return shape_.uses_tensor_cores && tensor_core_type(product) != DType::Float32 ? before_widening(factor)
                                                                                   : factor;
  }

  Slice slice(const std::string& name, const Expr& factor, const Product& product, const Side& side) {
    return declared(
        Slice(name, as_multiplied(factor, product), side, {product.depth, shape_.depth}, shape_, thread_));
  }

  Body clear(const Buffer& sums) const {
    return {unrolled("i", shape_.thread_rows, [&](const Expr& i) -> Body {
      return {unrolled("j", shape_.thread_columns, [&](const Expr& j) -> Body {
        return {assign(sums({i, j}), expr::integer(sums.dtype(), 0))};
      })};
    })};
  }

  // Adds the products of `steps` slices, from number `first` on. It ends with a barrier if it used a slice.
  Body accumulate(const Buffer& sums, const Slice& left, const Slice& right, const Expr& right_tile,
                  const Expr& first, const Expr& steps) const {
    const auto fetch = [&](const Expr& step) {
      return concatenated(left.fetch(row_tile_, first + step), right.fetch(right_tile, first + step));
    };
    const auto put = [&](const Expr& step) { return concatenated(left.put(step), right.put(step)); };
    const auto prepare = [&](const Expr& step) {
      return concatenated(concatenated(fetch(step), put(step)), {barrier()});
    };
    if (shape_.stages == 1) {
      return {repeated("step", steps, [&](const Expr& step) {
        return concatenated(concatenated(prepare(step), own_.multiply(left, right, step, sums)), {barrier()});
      })};
    }
    return concatenated(prepare(0), {repeated("step", steps, [&](const Expr& step) {
                          const Expr has_next = less(step + 1, steps);
                          Body body{{If{has_next, fetch(step + 1)}}};
                          append(body, own_.multiply(left, right, step, sums));
                          append(body, {{If{has_next, put(step + 1)}}, barrier()});
                          return body;
                        })});
  }

  Expr steps_of(const Product& product) const { return Side{product.depth, shape_.depth}.tiles(); }

  Body multiply() {
    const Product& product = tile_.product;
    const Slice left = slice("left", product.left, product, rows_);
    const Slice right = slice("right", product.right, product, columns_);
    return accumulate(sums_, left, right, column_tile_, 0, steps_of(product));
  }

  Body attend() {
    const Product& scoring = *tile_.scores;
    const Slice queries = slice("queries", scoring.left, scoring, rows_);
    const Slice keys = slice("keys", scoring.right, scoring, keys_);
    scores_ = registers("scores", scoring.left.dtype());
    const Writer score = [&](const Expr& key_tile) {
      return concatenated(clear(scores_), accumulate(scores_, queries, keys, key_tile, 0, steps_of(scoring)));
    };
    // Rows that fit one tile keep their scores.
    const bool is_short = can_prove(less_equal(keys_.count(), keys_.tile_size));
    const auto walk = [&](const Writer& use) {
      return repeated("key_tile", keys_.tiles(), [&](const Expr& key_tile) {
        return concatenated(is_short ? Body() : score(key_tile), use(key_tile));
      });
    };

    Body body = is_short ? score(0) : Body();
    for (const RowStatistic& statistic : tile_.statistics) append(body, gather(statistic, walk));

    const Product& product = tile_.product;
    const Expr factor = as_multiplied(product.left, product);
    const Buffer held("weights", factor.dtype(),
                      {shape_.rows, Slice::padded(shape_.columns, factor.dtype())});
    const Slice weights = declared(Slice(held, shape_.depth));
    const Slice values = slice("values", product.right, product, columns_);
    const int64_t steps = shape_.columns / shape_.depth;
    body.push_back(walk([&](const Expr& key_tile) {
      const Stmt fill = for_each_run(keys_, key_tile, [&](const Run& run) {
        return assign_run(
            run.lane, run.length, held({own_.row(run.i), own_.column(run.j)}),
            if_then_else(run.exists, from_registers(factor, run), expr::integer(factor.dtype(), 0)));
      });
      return concatenated({fill}, accumulate(sums_, weights, values, column_tile_, key_tile * steps, steps));
    }));
    return body;
  }

  Expr from_registers(const Expr& e, const Run& run) const {
    expr::Substitution held{{tile_.score, scores_({run.i, run.j})}};
    for (const auto& [load, buffer] : statistics_) held[load] = buffer({run.i});
    return run.at(substitute(e, held));
  }

  // Each thread reduces its own columns, and then reads the results of the others in its rows.
  Body gather(const RowStatistic& statistic, const std::function<Stmt(const Writer&)>& walk) {
    const DType type = statistic.term.dtype();
    const std::string& name = statistic.load.buffer().name();
    const Buffer own = declared({name, type, {shape_.thread_rows}}, Scope::Stack);
    const Buffer parts =
        declared({name + "_parts", type, {own_.threads_in_row(), shape_.rows + 1}}, Scope::Shared);
    const auto update = [&](const Expr& i, const Expr& term) {
      return assign(own({i}), combine(statistic.combiner, own({i}), term));
    };
    const Stmt start = unrolled("i", shape_.thread_rows, [&](const Expr& i) -> Body {
      return {assign(own({i}), identity_of(statistic.combiner, type))};
    });
    Body body{start,
              walk([&](const Expr& key_tile) -> Body {
                return {for_each_run(keys_, key_tile, [&](const Run& run) -> Body {
                  return {{If{run.exists,
                              {{For{run.lane,
                                    run.length,
                                    Serial{},
                                    {update(run.i, from_registers(statistic.term, run))},
                                    kMostUnrolled}}}}}};
                })};
              }),
              unrolled("i", shape_.thread_rows,
                       [&](const Expr& i) -> Body {
                         return {assign(parts({own_.number_in_row(), own_.row(i)}), own({i}))};
                       }),
              barrier(),
              start,
              repeated("part", own_.threads_in_row(), [&](const Expr& part) -> Body {
                return {unrolled("i", shape_.thread_rows, [&](const Expr& i) -> Body {
                  return {update(i, parts({part, own_.row(i)}))};
                })};
              })};
    statistics_.emplace_back(statistic.load, own);
    return body;
  }

  Tile tile_;
  TileShape shape_;
  Expr block_ = expr::variable("block");
  Expr thread_ = expr::variable("thread");
  ThreadTile own_;
  Side rows_;
  Side columns_;
  Side keys_;  // the depth, as the columns of the scores
  Body declarations_;
  Buffer sums_;
  Buffer scores_;
  std::vector<std::pair<Expr, Buffer>> statistics_;
  Expr blocks_;
  expr::Substitution batch_;
  Expr row_tile_;
  Expr column_tile_;
};

const Cooperative* mark_of(const Location& block) {
  return block.loops.empty() ? nullptr : std::get_if<Cooperative>(&block.loops.front()->kind);
}

std::vector<Location> marked_blocks(Function& function) {
  std::vector<Location> blocks = locate_blocks(function.body);
  std::erase_if(blocks, [](const Location& block) { return !mark_of(block); });
  return blocks;
}

void expand_mark(Function& function, const Cooperative& mark) {
  std::vector<std::string> with;
  std::vector<size_t> roots;
  for (const Location& member : marked_blocks(function)) {
    if (mark_of(member)->product != mark.product) continue;
    roots.push_back(member.root);
    if (member.block().output.name() != mark.product) with.push_back(member.block().output.name());
  }
  const Block& product = locate_block(function.body, mark.product).block();
  Indices position;
  for (const Axis& axis : product.spatial) position.push_back(axis.extent == 1 ? Expr(0) : axis.variable);
  const Expr sum = product.output(position);
  Expr place = sum;
  Expr value = sum;
  if (const std::optional<Block> epilogue = epilogue_of(function, product)) {
    expr::Substitution axes;
    for (size_t d = 0; d < position.size(); ++d) axes[epilogue->spatial[d].variable] = position[d];
    place = epilogue->output(position);
    value = substitute(epilogue->value, axes);
    roots.push_back(locate_block(function.body, epilogue->output.name()).root);
  }
  // At the last of them, all that any reads is ready.
  function.body[roots.back()] =
      CooperativeWriter(describe_tile(function, mark.product, with), mark.shape).write(place, value, sum);
  for (size_t i = roots.size() - 1; i-- > 0;) function.body.erase(function.body.begin() + roots[i]);
}

}  // namespace

void expand_cooperative_tiles(Function& function) {
  std::vector<Cooperative> marks;
  for (const Location& block : marked_blocks(function)) {
    if (mark_of(block)->product == block.block().output.name()) marks.push_back(*mark_of(block));
  }
  for (const Cooperative& mark : marks) expand_mark(function, mark);
}

}  // namespace tilery::loop
