#include "plan/signature.h"

#include <algorithm>

#include "expr/printer.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::plan {

using expr::Expr;

std::vector<Expr> dimensions_of(const Entry& entry) {
  std::vector<Expr> dimensions;
  for (const NamedTensor& input : entry.inputs) {
    for (const Expr& size : entry.tensors[input.tensor].shape) {
      if (size.op() == expr::Op::Variable) add_once(dimensions, size);
    }
  }
  return dimensions;
}

runtime::Signature signature_of(const Entry& entry, const std::vector<Expr>& dimensions) {
  const auto extent_of = [&](const Expr& size) -> runtime::Extent {
    if (const auto fixed = size.as_integer()) return {.fixed = fixed};
    const size_t index = position_of(dimensions, size);
    if (index < dimensions.size()) return {.dimension = index, .text = size.name()};
    return {.text = to_string(size)};
  };
  const auto describe = [&](const NamedTensor& named) {
    const Tensor& tensor = entry.tensors[named.tensor];
    if (tensor.shape.size() > runtime::kMaxRank)
      throw unsupported("'{}' has more than {} axes", named.name, runtime::kMaxRank);
    runtime::TensorInfo info{named.name, tensor.dtype};
    for (const Expr& size : tensor.shape) info.shape.push_back(extent_of(size));
    return info;
  };

  runtime::Signature signature{entry.name};
  for (const Expr& dimension : dimensions) {
    const expr::Interval range = dimension.declared_range();
    signature.dimensions.push_back({dimension.name(), std::max<int64_t>(range.min, 0), range.max});
  }
  for (const NamedTensor& input : entry.inputs) signature.inputs.push_back(describe(input));
  for (const NamedTensor& output : entry.outputs) signature.outputs.push_back(describe(output));
  return signature;
}

}  // namespace tilery::plan
