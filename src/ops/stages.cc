#include "ops/stages.h"

#include "ops/storage.h"

namespace tilery::ops {

Buffer converted(loop::Builder& b, const Buffer& source, DType dtype) {
  if (source.dtype() == dtype) return source;
  return b.compute("cast", source.shape(),
                   [&](const Indices& at) { return convert_element(dtype, source(at)); });
}

Buffer widened(loop::Builder& b, const Buffer& source) {
  return converted(b, source, working_type(source.dtype()));
}

Buffer reduce_along(loop::Builder& b, std::string_view name, const Shape& shape, const Axes& axes,
                    loop::Combiner combiner, const loop::Builder::Element& element) {
  return b.reduce(name, replaced(shape, axes, 1), combiner, pick(shape, axes),
                  [&](Indices at, const Indices& over) {
                    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = over[i];
                    return element(at);
                  });
}

std::vector<Expr> replaced(std::vector<Expr> list, const Axes& axes, const Expr& value) {
  for (int axis : axes) list[axis] = value;
  return list;
}

}  // namespace tilery::ops
