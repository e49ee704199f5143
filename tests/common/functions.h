// Tensor expressions for each family of kernel, written apart from the operators' definitions.
#pragma once

#include "loop/builder.h"

namespace tilery::test {

using expr::Buffer;
using expr::Expr;
using expr::Op;
using loop::Builder;
using loop::Combiner;
using loop::Function;
using loop::Indices;

constexpr DType f32 = DType::Float32;

inline Buffer add_matmul(Builder& b, const Buffer& x, const Buffer& w) {
  return b.reduce("product", {x.shape()[0], w.shape()[1]}, Combiner::Sum, {x.shape()[1]},
                  [&](const Indices& i, const Indices& k) { return x({i[0], k[0]}) * w({k[0], i[1]}); });
}

inline Buffer add_bias(Builder& b, const Buffer& x) {
  const Buffer bias = b.input("bias", x.dtype(), {x.shape().back()});
  return b.compute("biased", x.shape(), [&](const Indices& i) { return x(i) + bias({i.back()}); });
}

inline Buffer add_relu(Builder& b, const Buffer& x) {
  return b.compute("relu", x.shape(), [&](const Indices& i) { return maximum(x(i), 0); });
}

inline Indices replaced(Indices list, size_t axis, const Expr& value) {
  list[axis] = value;
  return list;
}

inline Buffer add_reduction(Builder& b, const char* name, const Buffer& x, size_t axis, Combiner combiner) {
  return b.reduce(name, replaced(x.shape(), axis, 1), combiner, {x.shape()[axis]},
                  [&](const Indices& i, const Indices& k) { return x(replaced(i, axis, k[0])); });
}

inline Buffer add_softmax(Builder& b, const Buffer& x, size_t axis) {
  const Buffer most = add_reduction(b, "most", x, axis, Combiner::Max);
  const Buffer exp = b.compute("exp", x.shape(), [&](const Indices& i) {
    return apply(Op::Exp, {x(i) - most(replaced(i, axis, 0))});
  });
  const Buffer sum = add_reduction(b, "sum", exp, axis, Combiner::Sum);
  return b.compute("softmax", x.shape(),
                   [&](const Indices& i) { return exp(i) / sum(replaced(i, axis, 0)); });
}

// Pads the two middle axes of [n, h, w, c].
inline Buffer add_padding(Builder& b, const Buffer& x, int pad, const Expr& fill) {
  if (pad == 0) return x;
  const loop::Shape& s = x.shape();
  return b.compute("padded", {s[0], s[1] + 2 * pad, s[2] + 2 * pad, s[3]}, [&](const Indices& i) {
    const Expr inside =
        less_equal(pad, i[1]) & less(i[1], s[1] + pad) & less_equal(pad, i[2]) & less(i[2], s[2] + pad);
    return if_then_else(inside, x({i[0], i[1] - pad, i[2] - pad, i[3]}), fill);
  });
}

inline Function with_constants(Function function, const std::vector<size_t>& inputs) {
  for (const size_t input : inputs) function.constants.push_back(function.inputs[input]);
  return function;
}

inline Function dense(const Expr& m, const Expr& n, const Expr& k, DType type = f32) {
  Builder b("dense");
  const Buffer x = b.input("x", type, {m, k});
  const Buffer result = add_relu(b, add_bias(b, add_matmul(b, x, b.input("w", type, {k, n}))));
  return std::move(b).finish({result});
}

struct Window {
  int size;
  int stride;
  int pad;
  int dilation = 1;

  loop::Shape result(const Buffer& padded, const Expr& channels) const {
    auto side = [&](size_t axis) {
      return floor_div(padded.shape()[axis] - (size - 1) * dilation - 1, stride) + 1;
    };
    return {padded.shape()[0], side(1), side(2), channels};
  }
  Indices at(const Indices& i, const Indices& k, const Expr& channel) const {
    return {i[0], i[1] * stride + k[0] * dilation, i[2] * stride + k[1] * dilation, channel};
  }
};

inline Function convolution(const loop::Shape& input, int channels, Window window) {
  Builder b("convolution");
  const Buffer x = add_padding(b, b.input("x", f32, input), window.pad, expr::real(f32, 0));
  const Buffer w = b.input("w", f32, {channels, input[3], window.size, window.size});
  const Buffer sums = b.reduce("conv", window.result(x, channels), Combiner::Sum,
                               {window.size, window.size, input[3]}, [&](const Indices& i, const Indices& k) {
                                 return x(window.at(i, k, k[2])) * w({i[3], k[2], k[0], k[1]});
                               });
  const Buffer result = add_relu(b, add_bias(b, sums));
  return with_constants(std::move(b).finish({result}), {1, 2});
}

inline Function max_pool(const loop::Shape& input, Window window) {
  Builder b("max_pool");
  const Buffer x = add_padding(b, b.input("x", f32, input), window.pad, expr::lowest(f32));
  const Buffer result =
      b.reduce("pool", window.result(x, input[3]), Combiner::Max, {window.size, window.size},
               [&](const Indices& i, const Indices& k) { return x(window.at(i, k, i[3])); });
  return std::move(b).finish({result});
}

inline Function softmax(const loop::Shape& shape, size_t axis) {
  Builder b("softmax");
  const Buffer result = add_softmax(b, b.input("x", f32, shape), axis);
  return std::move(b).finish({result});
}

}  // namespace tilery::test
