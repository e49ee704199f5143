#include "ops/common.h"

#include <algorithm>
#include <numeric>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

bool contains(Domain domain, DType type) {
  if (is_storage_only(type)) return domain == Domain::Any;
  switch (domain) {
    case Domain::Any:
    case Domain::Comparable: return true;
    case Domain::Number: return type != DType::Bool;
    case Domain::Float: return is_float(type);
    case Domain::Integer: return is_integer(type);
    case Domain::Bits: return !is_float(type);
  }
  return false;
}

bool may_be_one(const Expr& size) {
  if (size.as_integer()) return size == 1;
  return !expr::can_prove(~equal(size, 1));
}

// Whether `size` is never broadcast up to `other`, as `n` is not to `min(n, 512)`.
bool is_one_only_with(const Expr& size, const Expr& other) {
  return size.op() == expr::Op::Variable && !other.as_integer() &&
         simplify(substitute(other, {{size, 1}})) == 1;
}

}  // namespace

void expect_count(Types inputs, size_t least, size_t most) {
  if (inputs.size() < least || inputs.size() > most)
    throw invalid_model("cannot take {} inputs", inputs.size());
}

const TensorType& expect_one(Types inputs) {
  expect_count(inputs, 1, 1);
  return inputs[0];
}

DType expect_same_dtype(Types inputs, Domain domain) {
  DType dtype = inputs.front().dtype;
  for (const TensorType& input : inputs) {
    if (input.dtype != dtype) {
      throw invalid_model("the inputs must have one type, but are {} and {}", name_of(dtype),
                          name_of(input.dtype));
    }
  }
  if (!contains(domain, dtype)) throw invalid_model("cannot take inputs of type {}", name_of(dtype));
  return dtype;
}

void expect_axes(const Axes& axes, int rank) {
  std::vector<bool> seen(rank);
  for (int axis : axes) {
    if (axis < 0 || axis >= rank) throw invalid_model("a tensor of rank {} has no axis {}", rank, axis);
    if (seen[axis]) throw invalid_model("axis {} is listed twice", axis);
    seen[axis] = true;
  }
}

Value expect_rank(const Value& x, int rank, std::string_view name) {
  if (x.rank() != rank)
    throw invalid_model("{} must have {} axes, but the shape is {}", name, rank, expr::to_string(x.shape()));
  return x;
}

Shape broadcast_shapes(const Shape& a, const Shape& b, Assertions& assertions) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Expr& m = a[a.size() - back];
    const Expr& n = b[b.size() - back];
    Expr& size = result[result.size() - back];
    if (m == n || m == 1 || n == 1) {
      size = m == 1 ? n : m;
      continue;
    }
    assertions.require(
        equal(m, n) | equal(m, 1) | equal(n, 1),
        fmt::format("the shapes {} and {} do not broadcast", expr::to_string(a), expr::to_string(b)));
    if (is_one_only_with(m, n)) {
      size = m;
    } else if (is_one_only_with(n, m) || (!may_be_one(n) && (may_be_one(m) || n.as_integer()))) {
      size = n;
    } else {
      size = may_be_one(m) ? select(equal(m, 1), n, m) : m;
    }
  }
  return result;
}

Indices broadcast_indices(std::span<const Expr> at, std::span<const Expr> result,
                          std::span<const Expr> operand) {
  size_t skipped = result.size() - operand.size();
  Indices indices(at.begin() + skipped, at.end());
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] == result[skipped + i]) continue;
    // Where only the run can tell, the stride is 0 or 1.
    if (may_be_one(operand[i]))
      indices[i] = operand[i] == 1 ? Expr(0) : indices[i] * minimum(maximum(operand[i] - 1, 0), 1);
  }
  return indices;
}

std::vector<Expr> broadcast_elements(Buffers operands, const Indices& at, const Shape& result) {
  std::vector<Expr> elements;
  for (const Buffer& operand : operands)
    elements.push_back(operand(broadcast_indices(at, result, operand.shape())));
  return elements;
}

DType working_type(DType type) {
  return type == DType::Float16 || type == DType::BFloat16 ? DType::Float32 : type;
}

Axes axis_range(int first, int last) {
  Axes axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes inverse_of(const Axes& order) {
  Axes inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int>(i);
  return inverse;
}

Axes moved_axes(const Axes& axes, const Axes& order) {
  Axes moved = pick(inverse_of(order), axes);
  std::ranges::sort(moved);
  return moved;
}

}  // namespace tilery::ops
