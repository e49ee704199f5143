#include "plan/bounds.h"

#include "expr/simplify.h"
#include "plan/signature.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::plan {
namespace {

using expr::Expr;

// A bound this large comes only from the limit on all sizes.
constexpr int64_t kNoBound = int64_t{1} << 40;

}  // namespace

Bounds::Bounds(const Entry& entry) {
  for (const Expr& dimension : dimensions_of(entry)) {
    if (dimension.declared_range().max < kNoBound) continue;
    throw unsupported(
        "the dimension '{0}' has no upper bound, which code without a heap needs; give it one, as in --dim "
        "'{0}=1..64'",
        dimension.name());
  }
  learn(entry.scope, entry);
}

void Bounds::learn(const Scope& scope, const Entry& entry) {
  const auto shape = [&](TensorId tensor) -> const expr::Shape& { return entry.tensors[tensor].shape; };
  for (const Step& step : scope.steps) {
    for (const Expr& variable : step.defines) places_[variable] = step.place;
    if (const auto* branch = std::get_if<Branch>(&step.action)) {
      for (const Scope& arm : branch->arms) learn(arm, entry);
      for (size_t i = 0; i < branch->results.size(); ++i) {
        for (size_t axis = 0; axis < shape(branch->results[i]).size(); ++axis) {
          const auto in_arm = [&](size_t arm) { return bound_of(shape(branch->arms[arm].results[i])[axis]); };
          narrow(shape(branch->results[i])[axis], std::max(in_arm(0), in_arm(1)), step);
        }
      }
    } else if (const auto* loop = std::get_if<Loop>(&step.action)) {
      narrow(loop->iteration, bound_of(loop->limit), step);
      learn(loop->body, entry);
      for (size_t i = loop->initial.size(); i < loop->results.size(); ++i) {
        const expr::Shape& piece = shape(loop->body.results[i]);
        for (size_t axis = 0; axis < piece.size(); ++axis)
          narrow(shape(loop->results[i])[axis + 1], bound_of(piece[axis]), step);
      }
    }
  }
}

void Bounds::narrow(const Expr& variable, int64_t most, const Step& step) {
  if (has(step.defines, variable))
    narrowed_.try_emplace(variable, expr::dimension(variable.name(), {0, most}));
}

int64_t Bounds::bound_of(const Expr& size) const {
  return std::max<int64_t>(bounds(simplify(substitute(without_checks(size), narrowed_))).max, 0);
}

int64_t Bounds::most(const Expr& size) const {
  if (const int64_t bound = bound_of(size); bound < kNoBound) return bound;
  for (const Expr& variable : variables_in(size)) {
    if (places_.contains(variable) && (bound_of(variable) >= INT32_MAX || variable.declared_range().min < 0))
      throw unsupported("{}: it needs a heap, since its data decide a size that has no bound",
                        places_.at(variable));
  }
  throw unsupported("a tensor may have {} or more; give the dimensions shorter ranges", size_text(kNoBound));
}

int64_t Bounds::most_bytes(const Tensor& tensor) const { return most(tensor.bytes()); }

}  // namespace tilery::plan
