#include "ops/cache.h"

#include "expr/printer.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

void expect_shape(const TensorType& tensor, const Shape& shape, std::string_view name,
                  Assertions& assertions) {
  std::string mismatch = fmt::format("{} must have shape {}, not {}", name, expr::to_string(shape),
                                     expr::to_string(tensor.shape));
  if (tensor.shape.size() != shape.size()) throw invalid_model("{}", mismatch);
  for (size_t i = 0; i < shape.size(); ++i) assertions.require(equal(tensor.shape[i], shape[i]), mismatch);
}

}  // namespace

TensorType UpdateCache::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 3, 3);
  const Shape& cache = inputs[0].shape;
  expect_axes({axis}, std::min(inputs[0].rank(), inputs[1].rank()));
  if (axis == 0) throw invalid_model("cannot update a cache along the axis of the batch");
  const Expr& length = inputs[1].shape[axis];
  expect_shape(inputs[1], replaced(cache, {axis}, length), "the update", assertions);
  assertions.require(less_equal(length, cache[axis]), "the update is longer than the cache");
  expect_shape(inputs[2], {cache[0]}, "the positions to write at", assertions);
  if (inputs[2].dtype != DType::Int64)
    throw invalid_model("positions must be int64, not {}", name_of(inputs[2].dtype));
  return {expect_same_dtype(inputs.first(2), Domain::Any), cache};
}

Buffer UpdateCache::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Expr& extent = result.shape[axis];
  const Expr& length = inputs[1].shape()[axis];
  return b.compute(name, result.shape, [&](const Indices& at) {
    // This stays in int64 until it is known to be small, since an index must not overflow.
    Expr start = inputs[2]({at[0]});
    Expr size = cast(DType::Int64, extent);
    start = wraps
                ? cast(DType::Index, floor_mod(start, size))
                : checked(less_equal(0, start) & less_equal(start, size - cast(DType::Int64, length)),
                          cast(DType::Index, start), "the update does not fit in the cache at its position");
    Expr offset = select(less(at[axis], start), at[axis] - start + extent, at[axis] - start);
    return if_then_else(less(offset, length), inputs[1](replaced(at, {axis}, offset)), inputs[0](at));
  });
}

std::vector<TensorType> LinearAttention::infer(Types inputs, Assertions& assertions) const {
  size_t count = corrects ? 6 : 5;
  expect_count(inputs, count, count);
  DType dtype = expect_same_dtype(inputs, Domain::Float);
  TILERY_ASSERT(inputs[0].rank() == 4 && inputs[2].rank() == 4);
  const Shape& queries = inputs[0].shape;
  const Expr& heads = inputs[2].shape[1];
  const Expr& width = inputs[2].shape[3];
  assertions.require(equal(floor_mod(queries[1], heads), 0),
                     "the heads of queries must be a multiple of those of keys");
  Shape keys = replaced(queries, {1}, heads);
  expect_shape(inputs[1], keys, "the keys", assertions);
  expect_shape(inputs[2], replaced(keys, {3}, width), "the values", assertions);
  expect_shape(inputs[3], {queries[0], heads, queries[3], width}, "the state", assertions);
  expect_shape(inputs[4], keys, "the decays", assertions);
  if (corrects) expect_shape(inputs[5], replaced(keys, {3}, 1), "the rates", assertions);
  return {{dtype, replaced(queries, {3}, width)}, inputs[3]};
}

std::vector<Buffer> LinearAttention::compute(loop::Builder& b, Buffers inputs, Types results) const {
  const Buffer &queries = inputs[0], &keys = inputs[1], &values = inputs[2], &decays = inputs[4];
  const Shape& shape = results[1].shape;
  const Expr& width = shape[3];
  Expr members = floor_div(queries.shape()[1], shape[1]);
  Expr zero = expr::integer(values.dtype(), 0);
  Buffer result = b.temporary("result", values.dtype(), results[0].shape);
  Buffer state = b.temporary("state", values.dtype(), shape);
  Buffer news = b.temporary("news", values.dtype(), {width});

  b.for_each(shape, [&](const Indices& at) { b.store(state, at, inputs[3](at)); });
  b.for_each({shape[0], shape[1], queries.shape()[2]}, [&](const Indices& token) {
    auto of_token = [&](const Expr& i) { return Indices{token[0], token[1], token[2], i}; };
    auto for_each_cell = [&](auto body) {
      b.for_each({shape[2], width},
                 [&](const Indices& at) { body(Indices{token[0], token[1], at[0], at[1]}); });
    };
    b.for_each({width}, [&](const Indices& at) { b.store(news, at, values(of_token(at[0]))); });
    for_each_cell([&](const Indices& cell) {
      b.store(state, cell, state(cell) * decays(of_token(cell[2])));
      if (corrects) b.store(news, {cell[3]}, news({cell[3]}) - keys(of_token(cell[2])) * state(cell));
    });
    for_each_cell([&](const Indices& cell) {
      Expr written = corrects ? inputs[5](of_token(0)) * news({cell[3]}) : news({cell[3]});
      b.store(state, cell, state(cell) + keys(of_token(cell[2])) * written);
    });
    b.for_each({members}, [&](const Indices& member) {
      auto of_query = [&](const Expr& i) {
        return Indices{token[0], token[1] * members + member[0], token[2], i};
      };
      b.for_each({width}, [&](const Indices& at) { b.store(result, of_query(at[0]), zero); });
      for_each_cell([&](const Indices& cell) {
        b.store(result, of_query(cell[3]),
                result(of_query(cell[3])) + queries(of_query(cell[2])) * state(cell));
      });
    });
  });
  return {result, state};
}

}  // namespace tilery::ops
