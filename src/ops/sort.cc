#include "ops/sort.h"

#include "expr/printer.h"
#include "ops/heap.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// Negative, zero or positive.
Expr compare_rows(loop::Builder& b, const Buffer& matrix, const Expr& i, const Expr& j) {
  Variable order(b, "order", 0);
  Variable column(b, "column", 0);
  b.repeat_while(equal(*order, 0) & less(*column, matrix.shape()[1]), [&] {
    Expr x = matrix({i, *column});
    Expr y = matrix({j, *column});
    order.set(select(sorts_before(x, y), -1, select(sorts_before(y, x), 1, 0)));
    column.set(*column + 1);
  });
  return b.let("comparison", *order);
}

std::vector<Buffer> find_unique_rows(loop::Builder& b, const Buffer& matrix, bool sorted) {
  const Expr& rows = matrix.shape()[0];
  auto zeros = [&](std::string_view name) {
    return mutable_array(b, name, {DType::Int64, {rows}}, [](const Indices&) { return 0; });
  };
  Buffer firsts = zeros("firsts");
  Buffer numbers = zeros("numbers");
  Buffer counts = zeros("counts");
  Variable found(b, "found", 0);
  auto number_as_new = [&](const Expr& row) {
    b.store(firsts, {*found}, cast(DType::Int64, row));
    b.store(numbers, {row}, cast(DType::Int64, *found));
    found.set(*found + 1);
  };

  // Sorting brings equal rows together, led by the one that appears first.
  Buffer leaders = b.temporary("leaders", DType::Index, {rows});
  Heap heap(b, rows, [&](const Expr& i, const Expr& j) {
    Expr order = compare_rows(b, matrix, i, j);
    return less(order, 0) | (equal(order, 0) & less(i, j));
  });
  Variable leader(b, "leader", 0);
  b.for_each({rows}, [&](const Indices& place) {
    Expr row = heap.take();
    b.when(~equal(compare_rows(b, matrix, row, *leader), 0) | equal(place[0], 0), [&] {
      leader.set(row);
      if (sorted) number_as_new(row);
    });
    b.store(leaders, {row}, *leader);
  });

  b.for_each({rows}, [&](const Indices& row) {
    if (!sorted) b.when(equal(leaders(row), row[0]), [&] { number_as_new(row[0]); });
    b.store(numbers, row, numbers({leaders(row)}));
    Indices number{cast(DType::Index, numbers(row))};
    b.store(counts, number, counts(number) + 1);
  });
  return {firsts, numbers, counts,
          mutable_array(b, "total", {DType::Int64, {}}, [&](const Indices&) { return *found; })};
}

}  // namespace

Value top_positions(graph::Builder& g, const Value& x, int axis, const Expr& k, bool largest) {
  expect_same_dtype({x}, Domain::Number);
  const Expr& extent = x.shape()[axis];
  g.require(less_equal(0, k) & less_equal(k, extent),
            fmt::format("cannot take {} of {} elements", expr::to_string(k), expr::to_string(extent)));
  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    Buffer positions = b.temporary("positions", DType::Int64, results[0].shape);
    const Expr& count = results[0].shape[axis];
    b.for_each(replaced(results[0].shape, {axis}, minimum(count, 1)), [&](const Indices& row) {
      // The best so far, with the worst of them first. Most elements lose to it in one comparison.
      Heap best(b, count, [&](const Expr& i, const Expr& j) {
        Expr low = in[0](replaced(row, {axis}, largest ? i : j));
        Expr high = in[0](replaced(row, {axis}, largest ? j : i));
        return sorts_before(low, high) | (~sorts_before(high, low) & less(j, i));
      });
      b.for_each({extent - count}, [&](const Indices& later) { best.offer(count + later[0]); });
      b.for_each({count}, [&](const Indices& place) {
        b.store(positions, replaced(row, {axis}, count - 1 - place[0]), cast(DType::Int64, best.take()));
      });
    });
    return std::vector{positions};
  };
  return compute(g, "top_k", {x}, {{DType::Int64, replaced(x.shape(), {axis}, k)}}, stages)[0];
}

UniqueRows unique_rows(graph::Builder& g, const Value& matrix, bool sorted) {
  expect_same_dtype({matrix}, Domain::Comparable);
  TensorType list{DType::Int64, {matrix.shape()[0]}};
  graph::Values found =
      compute(g, "unique", {matrix}, {list, list, list, {DType::Int64, {}}},
              [=](loop::Builder& b, Buffers in, Types) { return find_unique_rows(b, in[0], sorted); });
  Slice used = Slice::whole({read_count(g, found[3], matrix.shape()[0])});
  return {slice(g, found[0], used), found[1], slice(g, found[2], used)};
}

}  // namespace tilery::ops
