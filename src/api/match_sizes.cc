#include "api/match_sizes.h"

#include "expr/printer.h"
#include "support/error.h"

namespace tilery::api {

expr::Substitution match_sizes(graph::Builder& g, std::span<const Parameter> parameters,
                               const graph::Values& arguments) {
  if (arguments.size() != parameters.size())
    throw invalid_model("it takes {} inputs, but is given {}", parameters.size(), arguments.size());
  const auto mismatch = [&](size_t i) {
    return fmt::format("input '{}' must be {}, but is {}", parameters[i].name, to_string(parameters[i].type),
                       to_string(arguments[i].type()));
  };
  expr::Substitution sizes;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const graph::TensorType& wanted = parameters[i].type;
    if (arguments[i].dtype() != wanted.dtype || arguments[i].rank() != wanted.rank())
      throw invalid_model("{}", mismatch(i));
    for (int axis = 0; axis < wanted.rank(); ++axis) {
      const expr::Expr& dimension = wanted.shape[axis];
      const expr::Expr& given = arguments[i].shape()[axis];
      if (dimension.op() != expr::Op::Variable || !sizes.emplace(dimension, given).second) continue;
      const auto [min, max] = dimension.declared_range();
      g.require(
          less_equal(min, given) & (max < graph::kMaxElements ? less_equal(given, max) : expr::boolean(true)),
          fmt::format("{}, and {} is from {} to {}", mismatch(i), dimension.name(), min, max));
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    for (int axis = 0; axis < arguments[i].rank(); ++axis) {
      const expr::Expr& wanted = parameters[i].type.shape[axis];
      const expr::Expr size = substitute(wanted, sizes);
      g.require(equal(size, arguments[i].shape()[axis]),
                wanted == size
                    ? mismatch(i)
                    : fmt::format("{}, and {} is {}", mismatch(i), to_string(wanted), to_string(size)));
    }
  }
  return sizes;
}

}  // namespace tilery::api
