// Each stage of the packed operators is one that VTA has an instruction for.
#include "backend/vta/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "expr/simplify.h"
#include "loop/builder.h"
#include "support/lists.h"

namespace tilery::vta {
namespace {

// Further from zero, a sum is past the clamp whatever the zero point.
constexpr int64_t kWidestStep = 255;
constexpr int64_t kLongestLeftShift = 8;
constexpr int64_t kLongestRightShift = 31;

Expr plus(const Expr& x, int64_t number) { return number == 0 ? x : x + number; }

// What lies between a packed tensor's first two axes and its tile.
std::vector<Expr> positions_of(const std::vector<Expr>& packed) {
  return {packed.begin() + 2, packed.end() - 2};
}

std::vector<Expr> packed(const Expr& first, const Expr& second, const std::vector<Expr>& positions,
                         const Expr& row, const Expr& column) {
  return concatenated(concatenated({first, second}, positions), {row, column});
}

Expr shifted(const Expr& sum, const Rescaling& rescaling) {
  const int64_t shift = rescaling.shift;
  if (shift == 0) return sum;
  if (shift < 0)
    return minimum(maximum(sum, -kWidestStep), kWidestStep) << std::min(-shift, kLongestLeftShift);
  if (rescaling.has_half) return sum >> shift;
  // This way neither needs a wide immediate nor overflows.
  return ((shift == 1 ? sum : sum >> std::min(shift - 1, kLongestRightShift)) + 1) >> 1;
}

Buffer rescaled(loop::Builder& b, const Shape& shape, const Rescaling& rescaling,
                const loop::Builder::Element& sum) {
  const Buffer steps = b.compute("rescale", shape, [&](const Indices& at) {
    return maximum(minimum(plus(shifted(sum(at), rescaling), rescaling.zero_point), rescaling.high),
                   rescaling.low);
  });
  return b.compute("store", shape, [&](const Indices& at) { return cast(DType::Int8, steps(at)); });
}

Buffer copied(loop::Builder& b, std::string_view name, const Buffer& source) {
  return b.compute(name, source.shape(), [&](const Indices& at) { return source(at); });
}

Buffer padded(loop::Builder& b, const ops::Window& window, const Buffer& image) {
  Shape shape = image.shape();
  for (size_t i = 0; i < window.slides.size(); ++i)
    shape[2 + i] = simplify(shape[2 + i] + window.slides[i].pad_before + window.slides[i].pad_after);
  if (shape == image.shape()) return copied(b, "image", image);
  return b.compute("image", shape, [&](Indices at) {
    Expr inside = expr::boolean(true);
    for (size_t i = 0; i < window.slides.size(); ++i) {
      Expr& index = at[2 + i];
      index = index - window.slides[i].pad_before;
      inside = inside & less_equal(0, index) & less(index, image.shape()[2 + i]);
    }
    return if_then_else(inside, image(at), expr::integer(image.dtype(), 0));
  });
}

}  // namespace

std::string Pack::attributes() const {
  return fmt::format("tile={}x{}{}", rows, columns, repeats_row ? ", repeats_row" : "");
}

TensorType Pack::infer(graph::Types inputs, graph::Assertions&) const {
  const TensorType& x = ops::expect_one(inputs);
  return {x.dtype, packed(simplify(ceil_div(x.shape.at(0), rows)), simplify(ceil_div(x.shape.at(1), columns)),
                          {x.shape.begin() + 2, x.shape.end()}, rows, columns)};
}

Buffer Pack::compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  return b.compute(name, result.shape, [&](const Indices& at) {
    const Expr row = repeats_row ? Expr(0) : at[0] * rows + at[at.size() - 2];
    const Expr column = at[1] * columns + at.back();
    return if_then_else(less(row, x.shape()[0]) & less(column, x.shape()[1]),
                        x(concatenated({row, column}, positions_of(at))), expr::integer(x.dtype(), 0));
  });
}

TensorType Unpack::infer(graph::Types inputs, graph::Assertions&) const {
  return {ops::expect_one(inputs).dtype, shape};
}

Buffer Unpack::compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  const Expr& rows = x.shape()[x.rank() - 2];
  const Expr& columns = x.shape().back();
  return b.compute(name, result.shape, [&](const Indices& at) {
    return x(packed(floor_div(at[0], rows), floor_div(at[1], columns), {at.begin() + 2, at.end()},
                    floor_mod(at[0], rows), floor_mod(at[1], columns)));
  });
}

std::string Rescaling::attributes() const {
  return fmt::format("shift={}, zero_point={}, range={}..{}", shift, zero_point, low, high);
}

std::string PackedConv::attributes() const {
  return (window.slides.empty() ? "" : window.attributes() + ", ") + rescaling.attributes();
}

TensorType PackedConv::infer(graph::Types inputs, graph::Assertions& assertions) const {
  ops::expect_count(inputs, 3, 3);
  const Shape& image = inputs[0].shape;
  const Shape counts =
      window.slides.empty() ? Shape() : window.count({image.begin(), image.end() - 2}, assertions);
  return {DType::Int8, packed(image[0], inputs[1].shape[0], counts, image[image.size() - 2], image.back())};
}

Buffer PackedConv::compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const {
  const Buffer image = padded(b, window, inputs[0]);
  const Buffer weights = copied(b, "weights", inputs[1]);
  const Shape terms = concatenated(concatenated({image.shape()[1]}, window.sizes()), {image.shape().back()});
  const Buffer sums =
      b.reduce("sums", result.shape, loop::Combiner::Sum, terms, [&](const Indices& at, const Indices& over) {
        const Indices tap(over.begin() + 1, over.end() - 1);
        const Indices pixel = window.position(positions_of(at), tap);
        return cast(DType::Int32, image(packed(at[0], over[0], pixel, at[at.size() - 2], over.back()))) *
               cast(DType::Int32, weights(packed(at[1], over[0], tap, at.back(), over.back())));
      });
  const Buffer bias = copied(b, "bias", inputs[2]);
  return rescaled(b, result.shape, rescaling, [&](const Indices& at) {
    return sums(at) + bias({0, at[1], at[at.size() - 2], at.back()});
  });
}

std::string PackedSum::attributes() const {
  return fmt::format("terms=[(x - {}) << {}, (y - {}) << {}], {}", terms[0].zero_point, terms[0].shift,
                     terms[1].zero_point, terms[1].shift, rescaling.attributes());
}

TensorType PackedSum::infer(graph::Types inputs, graph::Assertions&) const {
  ops::expect_count(inputs, 2, 2);
  return inputs[0];
}

Buffer PackedSum::compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const {
  std::array<Buffer, 2> wide;
  for (size_t i = 0; i < wide.size(); ++i) {
    wide[i] =
        b.compute("load", result.shape, [&](const Indices& at) { return cast(DType::Int32, inputs[i](at)); });
    if (terms[i] == Term{}) continue;
    wide[i] = b.compute("term", result.shape, [&](const Indices& at) {
      const Expr centered = plus(wide[i](at), -terms[i].zero_point);
      return terms[i].shift == 0 ? centered : centered << terms[i].shift;
    });
  }
  return rescaled(b, result.shape, rescaling, [&](const Indices& at) { return wide[0](at) + wide[1](at); });
}

}  // namespace tilery::vta
