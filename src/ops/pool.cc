#include "ops/pool.h"

#include <algorithm>

#include "expr/simplify.h"
#include "ops/computation.h"
#include "ops/stages.h"

namespace tilery::ops {
namespace {

TensorType pooled_type(const Window& window, Types inputs, Domain domain, Assertions& assertions) {
  const Shape& shape = expect_one(inputs).shape;
  Shape counts = window.count(shape, assertions);
  return {expect_same_dtype(inputs, domain), window.arrange(shape[0], {window.channel_of(shape)}, counts)};
}

Buffer pool(loop::Builder& b, std::string_view name, const Window& window, loop::Combiner combiner,
            const Buffer& input, const Shape& shape) {
  Buffer image = window.padded(b, input, shape, loop::identity_of(combiner, input.dtype()));
  return b.reduce(name, shape, combiner, window.sizes(), [&](const Indices& at, const Indices& tap) {
    return image(window.arrange(at[0], {window.channel_of(at)}, window.position(window.spatial_of(at), tap)));
  });
}

// How many taps of window number `index` lie in [begin, end) of the padded axis.
Expr taps_between(const Slide& slide, const Expr& index, const Expr& begin, const Expr& end) {
  Expr start = index * slide.stride;
  Expr first = maximum(ceil_div(begin - start, slide.dilation), 0);
  Expr last = minimum(ceil_div(end - start, slide.dilation), slide.size);
  return maximum(last - first, 0);
}

}  // namespace

TensorType MaxPool::infer(Types inputs, Assertions& assertions) const {
  return pooled_type(window, inputs, Domain::Number, assertions);
}

Buffer MaxPool::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return converted(b, pool(b, name, window, loop::Combiner::Max, widened(b, inputs[0]), result.shape),
                   result.dtype);
}

TensorType AveragePool::infer(Types inputs, Assertions& assertions) const {
  return pooled_type(window, inputs, Domain::Float, assertions);
}

Buffer AveragePool::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  Buffer sums = pool(b, "window_sum", window, loop::Combiner::Sum, widened(b, inputs[0]), result.shape);
  Shape extents = window.spatial_of(inputs[0].shape());
  return b.compute(name, result.shape, [&](const Indices& at) {
    Indices index = window.spatial_of(at);
    Expr taps = 1;
    for (size_t i = 0; i < extents.size(); ++i) {
      const Slide& slide = window.slides[i];
      Expr end = slide.pad_before + extents[i];
      if (divides_evenly(slide)) {
        taps = taps * slide.size;
      } else if (counts_padding) {
        taps = taps * taps_between(slide, index[i], 0, end + slide.pad_after);
      } else {
        taps = taps * taps_between(slide, index[i], slide.pad_before, end);
      }
    }
    return cast(result.dtype, sums(at) / cast(sums.dtype(), expr::simplify(taps)));
  });
}

TensorType SumPool::infer(Types inputs, Assertions& assertions) const {
  return pooled_type(window, inputs, Domain::Number, assertions);
}

Buffer SumPool::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return pool(b, name, window, loop::Combiner::Sum, inputs[0], result.shape);
}

Value positions_of_pooled(graph::Builder& g, const Value& x, const Value& pooled, const Window& window,
                          bool column_major) {
  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    const Shape& image = in[0].shape();
    auto pixel_at = [&](const Indices& at, const Indices& tap) {
      Indices pixel = window.position(window.spatial_of(at), tap);
      for (size_t i = 0; i < pixel.size(); ++i) pixel[i] = pixel[i] - window.slides[i].pad_before;
      return joined({first_of(at, 2), pixel});
    };
    Shape sizes = window.sizes();
    Expr none = cast(DType::Int64, expr::element_count(sizes) - 1);
    Buffer taps = b.reduce(
        "first_tap", results[0].shape, loop::Combiner::Min, sizes,
        [&](const Indices& at, const Indices& tap) {
          Indices pixel = pixel_at(at, tap);
          Expr inside = expr::boolean(true);
          for (size_t i = 2; i < pixel.size(); ++i) inside = inside & is_within(pixel[i], image[i]);
          Expr element = widened(in[0](pixel));
          Expr is_pooled = equal(element, widened(in[1](at))) | ~equal(element, element);
          return if_then_else(
              inside, select(is_pooled, cast(DType::Int64, expr::flatten_index(tap, sizes)), none), none);
        });
    Axes order = axis_range(0, static_cast<int>(image.size()));
    if (column_major) std::reverse(order.begin() + 2, order.end());
    return std::vector{b.compute("positions", results[0].shape, [&](const Indices& at) {
      Indices pixel = pixel_at(at, expr::unflatten_index(cast(DType::Index, taps(at)), sizes));
      return cast(DType::Int64, expr::flatten_index(pick(pixel, order), pick(image, order)));
    })};
  };
  return compute(g, "pooled_positions", {x, pooled}, {{DType::Int64, pooled.shape()}}, stages)[0];
}

}  // namespace tilery::ops
