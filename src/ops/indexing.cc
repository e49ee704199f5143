#include "ops/indexing.h"

#include "expr/printer.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

void expect_data_and_indices(Types inputs, int axis) {
  expect_count(inputs, 2, 2);
  expect_axes({axis}, inputs[0].rank());
  if (inputs[1].dtype != DType::Int32 && inputs[1].dtype != DType::Int64) {
    throw invalid_model("indices must be int32 or int64, not {}", name_of(inputs[1].dtype));
  }
}

}  // namespace

Expr checked_position(const Expr& stored, const Expr& extent) {
  // This stays in int64 until it is checked: the model's data may be anything, and an index must not
  // overflow.
  Expr index = cast(DType::Int64, stored);
  Expr size = cast(DType::Int64, extent);
  Expr position = select(less(index, 0), index + size, index);
  return checked(less_equal(0, position) & less(position, size), cast(DType::Index, position),
                 fmt::format("an index is out of range for an axis of size {}", expr::to_string(extent)));
}

TensorType Gather::infer(Types inputs, Assertions&) const {
  expect_data_and_indices(inputs, axis);
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape.begin(), inputs[1].shape.end());
  return {inputs[0].dtype, shape};
}

Buffer Gather::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& data = inputs[0];
  const Buffer& indices = inputs[1];
  return b.compute(name, result.shape, [&](Indices at) {
    auto first = at.begin() + axis;
    auto last = first + indices.rank();
    Expr position = checked_position(indices({first, last}), data.shape()[axis]);
    at.insert(at.erase(first, last), position);
    return data(at);
  });
}

TensorType GatherElements::infer(Types inputs, Assertions& assertions) const {
  expect_data_and_indices(inputs, axis);
  const Shape& data = inputs[0].shape;
  const Shape& indices = inputs[1].shape;
  std::string mismatch = fmt::format("indices of shape {} do not suit data of shape {}",
                                     expr::to_string(indices), expr::to_string(data));
  if (data.size() != indices.size()) throw invalid_model("{}", mismatch);
  for (size_t i = 0; i < data.size(); ++i) {
    if (i != axis) assertions.require(less_equal(indices[i], data[i]), mismatch);
  }
  return {inputs[0].dtype, indices};
}

Buffer GatherElements::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& data = inputs[0];
  return b.compute(name, result.shape, [&](const Indices& at) {
    return data(replaced(at, {axis}, checked_position(inputs[1](at), data.shape()[axis])));
  });
}

TensorType Iota::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 0, 0);
  return {dtype, {length}};
}

Buffer Iota::compute(loop::Builder& b, Buffers, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) { return cast(dtype, at[0]); });
}

}  // namespace tilery::ops
