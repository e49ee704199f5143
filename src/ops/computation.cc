#include "ops/computation.h"

#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

constexpr int kLongestSpelledSize = 8;

// Two are equal only if one is a copy of the other.
struct Computation {
  std::string_view name;
  Structure structure;
  std::vector<TensorType> results;
  std::shared_ptr<const Stages> stages;

  std::vector<TensorType> infer(Types, Assertions&) const { return results; }
  std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types types) const {
    return (*stages)(b, inputs, types);
  }
  bool operator==(const Computation&) const = default;
};

Computation table(std::string_view name, TensorType result, Formula formula) {
  auto stages = [name, formula = std::move(formula)](loop::Builder& b, Buffers in, Types results) {
    return std::vector{b.compute(name, results[0].shape,
                                 [&](const Indices& at) { return cast(results[0].dtype, formula(in, at)); })};
  };
  return {name, Structure::View, {std::move(result)}, std::make_shared<const Stages>(std::move(stages))};
}

Computation list_of_sizes(size_t count, const std::function<Expr(Buffers in, size_t i)>& size) {
  return table("sizes", {DType::Int64, {count}}, [=](Buffers in, const Indices& at) {
    Expr chosen = cast(DType::Int64, size(in, 0));
    for (size_t i = 1; i < count; ++i)
      chosen = select(equal(at[0], i), cast(DType::Int64, size(in, i)), chosen);
    return chosen;
  });
}

}  // namespace

graph::Values compute(graph::Builder& g, std::string_view name, graph::Values inputs,
                      std::vector<TensorType> results, Stages stages) {
  return g.add_node(Computation{name, Structure::Opaque, std::move(results),
                                std::make_shared<const Stages>(std::move(stages))},
                    std::move(inputs));
}

Value tabulate(graph::Builder& g, std::string_view name, graph::Values inputs, TensorType result,
               Formula formula) {
  return g.add(table(name, std::move(result), std::move(formula)), std::move(inputs));
}

Shape computed_sizes(graph::Builder& g, graph::Values inputs, size_t count,
                     const std::function<Expr(Buffers in, size_t i)>& size) {
  if (count == 0) return {};
  return g.read_sizes(g.add(list_of_sizes(count, size), std::move(inputs)), {0, graph::kMaxElements});
}

Expr read_count(graph::Builder& g, const Value& count, const Expr& most) {
  return g.read_sizes(count, {0, std::clamp<int64_t>(bounds(most).max, 0, graph::kMaxElements)})[0];
}

Shape abbreviated(graph::Builder& g, Shape sizes) {
  Axes long_ones;
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = expr::simplify(sizes[i]);
    if (graph::length_of(sizes[i]) > kLongestSpelledSize) long_ones.push_back(static_cast<int>(i));
  }
  if (long_ones.empty()) return sizes;
  auto formula = [formulas = pick(sizes, long_ones)](Buffers, size_t i) { return formulas[i]; };
  int64_t most = 0;
  for (const int i : long_ones) most = std::clamp(bounds(sizes[i]).max, most, graph::kMaxElements);
  Shape dimensions = g.read_sizes(g.add_unfolded(list_of_sizes(long_ones.size(), formula), {}), {0, most});
  for (size_t i = 0; i < long_ones.size(); ++i) sizes[long_ones[i]] = dimensions[i];
  return sizes;
}

Variable::Variable(loop::Builder& b, std::string_view name, const Expr& initial)
    : b_(b), cell_(b.temporary(name, initial.dtype(), {})) {
  set(initial);
}

Buffer mutable_array(loop::Builder& b, std::string_view name, const TensorType& type,
                     const loop::Builder::Element& initial) {
  Buffer array = b.temporary(name, type.dtype, type.shape);
  b.for_each(array.shape(), [&](const Indices& at) { b.store(array, at, cast(type.dtype, initial(at))); });
  return array;
}

Expr clamped_index(const Expr& number) {
  return cast(DType::Index, clamp(cast(DType::Int64, number), -graph::kMaxElements, graph::kMaxElements));
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape all;
  for (const Shape& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

void expect_least_rank(const Value& x, int rank, std::string_view what) {
  if (x.rank() < rank) throw invalid_model("{} must have rank {} or more, not {}", what, rank, x.rank());
}

void expect_indices(const Value& x, std::string_view what) {
  if (x.dtype() != DType::Int32 && x.dtype() != DType::Int64)
    throw invalid_model("{} must be int32 or int64, not {}", what, name_of(x.dtype()));
}

void require_shape(graph::Builder& g, const Value& x, const Shape& shape, std::string_view what) {
  Expr is_same = expr::boolean(x.shape().size() == shape.size());
  for (size_t i = 0; i < std::min(shape.size(), x.shape().size()); ++i)
    is_same = is_same & equal(x.shape()[i], shape[i]);
  g.require(is_same, fmt::format("{} must have shape {}, not {}", what, expr::to_string(shape),
                                 expr::to_string(x.shape())));
}

DType expect_same_dtype(const graph::Values& values, Domain domain) {
  return expect_same_dtype(types_of(values), domain);
}

}  // namespace tilery::ops
