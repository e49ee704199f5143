#include "ops/scatter.h"

#include "expr/printer.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// Where in `data` the element `at` of the gathered tensor, or of the updates, belongs.
using Locator = std::function<Indices(const Buffer& data, const Buffer& indices, const Indices& at)>;

Shape gathered_shape(graph::Builder& g, const Value& data, const Value& indices, int batch_rank) {
  expect_indices(indices, "the indices");
  expect_least_rank(indices, batch_rank + 1, "the indices");
  std::optional<int64_t> depth = indices.shape().back().as_integer();
  if (!depth) throw unsupported("the last size of the indices decides a rank, so it must be constant");
  std::string mismatch = fmt::format("indices of shape {} do not suit data of shape {}",
                                     expr::to_string(indices.shape()), expr::to_string(data.shape()));
  if (batch_rank + *depth > data.rank()) throw invalid_model("{}", mismatch);
  for (int i = 0; i < batch_rank; ++i) g.require(equal(data.shape()[i], indices.shape()[i]), mismatch);
  return joined({first_of(indices.shape(), indices.rank() - 1), after(data.shape(), batch_rank + *depth)});
}

Locator by_tuples(int batch_rank) {
  return [batch_rank](const Buffer& data, const Buffer& indices, const Indices& at) {
    Indices tuple = first_of(at, indices.rank() - 1);
    Indices position = first_of(at, batch_rank);
    for (int64_t k = 0; k < indices.shape().back().as_integer(); ++k)
      position.push_back(checked_position(indices(joined({tuple, {k}})), data.shape()[batch_rank + k]));
    return joined({position, after(at, tuple.size())});
  };
}

Value scatter(graph::Builder& g, const graph::Values& inputs, Merge merge, const Locator& locate) {
  expect_same_dtype({inputs[0], inputs[2]}, merge ? Domain::Number : Domain::Any);
  return compute(g, "scatter", inputs, {inputs[0].type()}, [=](loop::Builder& b, Buffers in, Types results) {
    Buffer result = mutable_array(b, "scattered", results[0], in[0]);
    b.for_each(in[2].shape(), [&](const Indices& at) {
      Indices position = locate(in[0], in[1], at);
      Expr value = in[2](at);
      if (merge)
        value = cast(value.dtype(), expr::apply(*merge, {widened(result(position)), widened(value)}));
      b.store(result, position, value);
    });
    return std::vector{result};
  })[0];
}

}  // namespace

Value gather_nd(graph::Builder& g, const Value& data, const Value& indices, int batch_rank) {
  return tabulate(
      g, "gather_nd", {data, indices}, {data.dtype(), gathered_shape(g, data, indices, batch_rank)},
      [=](Buffers in, const Indices& at) { return in[0](by_tuples(batch_rank)(in[0], in[1], at)); });
}

Value scatter_nd(graph::Builder& g, const Value& data, const Value& indices, const Value& updates,
                 Merge merge) {
  require_shape(g, updates, gathered_shape(g, data, indices, 0), "the updates");
  return scatter(g, {data, indices, updates}, merge, by_tuples(0));
}

Value scatter_elements(graph::Builder& g, const Value& data, const Value& indices, const Value& updates,
                       int axis, Merge merge) {
  Assertions assertions;
  require_shape(g, updates, GatherElements{axis}.infer(graph::types_of({data, indices}), assertions).shape,
                "the updates");
  for (const graph::Assertion& fits : assertions.undecided()) g.require(fits.condition, fits.message);
  return scatter(g, {data, indices, updates}, merge,
                 [axis](const Buffer& target, const Buffer& positions, const Indices& at) {
                   return replaced(at, {axis}, checked_position(positions(at), target.shape()[axis]));
                 });
}

Value nonzero(graph::Builder& g, const Value& x) {
  Value is_set = cast(g, x, DType::Bool);
  Value total = reduce(g, Reduce::Kind::Sum, cast(g, is_set, DType::Int64), axis_range(0, x.rank()));
  Expr count = read_count(g, total, element_count(x.shape()));
  auto stages = [](loop::Builder& b, Buffers in, Types results) {
    Buffer positions = mutable_array(b, "positions", results[0], [](const Indices&) { return 0; });
    Variable found(b, "found", 0);
    b.for_each(in[0].shape(), [&](const Indices& at) {
      // Another thread may change an input after it was counted.
      b.when(in[0](at) & less(*found, results[0].shape[1]), [&] {
        for (size_t i = 0; i < at.size(); ++i) b.store(positions, {i, *found}, cast(DType::Int64, at[i]));
        found.set(*found + 1);
      });
    });
    return std::vector{positions};
  };
  return compute(g, "nonzero", {is_set}, {{DType::Int64, {x.rank(), count}}}, stages)[0];
}

}  // namespace tilery::ops
