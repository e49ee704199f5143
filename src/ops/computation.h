// Operators that no pass needs to recognise. Each is one function, which checks its inputs, works out the
// types of its results, and gives the stages that compute them.
#pragma once

#include "loop/builder.h"
#include "ops/common.h"

namespace tilery::ops {

// Both are called after the function that made them has returned, so they must capture by value.
using Stages = std::function<std::vector<Buffer>(loop::Builder& b, Buffers in, Types results)>;
using Formula = std::function<Expr(Buffers in, const Indices& at)>;

// A node that is a kernel of its own. `name` must outlive the graph.
graph::Values compute(graph::Builder& g, std::string_view name, graph::Values inputs,
                      std::vector<TensorType> results, Stages stages);
// A node that fuses with its neighbours. The formula's value is converted to the type of the result.
Value tabulate(graph::Builder& g, std::string_view name, graph::Values inputs, TensorType result,
               Formula formula);

// Sizes that need a tensor's elements, or floats. They are numbers if everything that they need is constant.
Shape computed_sizes(graph::Builder& g, graph::Values inputs, size_t count,
                     const std::function<Expr(Buffers in, size_t i)>& size);
// The only element of an int64 tensor, which counts some of `most` things.
Expr read_count(graph::Builder& g, const Value& count, const Expr& most);
// The same sizes, with a dimension in place of each long formula, so that later shapes stay short.
Shape abbreviated(graph::Builder& g, Shape sizes);

// A mutable scalar for plain loops.
class Variable {
 public:
  Variable(loop::Builder& b, std::string_view name, const Expr& initial);

  // Reads it where the expression is used, not now.
  Expr operator*() const { return cell_({}); }
  void set(const Expr& value) const { b_.store(cell_, {}, value); }

 private:
  loop::Builder& b_;
  Buffer cell_;
};

// Like Builder::compute, but plain loops may go on to change the result.
Buffer mutable_array(loop::Builder& b, std::string_view name, const TensorType& type,
                     const loop::Builder::Element& initial);

// A whole number from a model's data as an index, clamped so that arithmetic on it cannot overflow.
Expr clamped_index(const Expr& number);
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return minimum(maximum(x, low), high); }
inline Expr is_within(const Expr& index, const Expr& extent) {
  return less_equal(0, index) & less(index, extent);
}
inline Expr widened(const Expr& element) { return cast(working_type(element.dtype()), element); }

// Parts of shapes and of lists of indices.
inline Shape first_of(const Shape& list, size_t count) { return {list.begin(), list.begin() + count}; }
inline Shape after(const Shape& list, size_t skipped) { return {list.begin() + skipped, list.end()}; }
Shape joined(std::initializer_list<Shape> parts);

// Checks that name the operand, as in "the rois".
void expect_least_rank(const Value& x, int rank, std::string_view what);
void expect_indices(const Value& x, std::string_view what);
void require_shape(graph::Builder& g, const Value& x, const Shape& shape, std::string_view what);
DType expect_same_dtype(const graph::Values& values, Domain domain);

}  // namespace tilery::ops
