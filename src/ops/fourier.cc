#include "ops/fourier.h"

#include <numbers>

#include "ops/computation.h"
#include "ops/formula.h"
#include "ops/stages.h"

namespace tilery::ops {
namespace {

Expr smallest_factor(loop::Builder& b, const Expr& number) {
  Variable factor(b, "factor", 2);
  b.repeat_while(~equal(floor_mod(number, *factor), 0), [&] { factor.set(*factor + 1); });
  return b.let("radix", *factor);
}

// Stockham's algorithm, with one pass for each prime factor p of the length n, which costs n × p. The passes
// go back and forth between the halves of `work`, [2, n, 2]. Returns the half that holds the result.
Expr transform(loop::Builder& b, const Buffer& work, const Buffer& roots) {
  const Expr& n = work.shape()[1];
  Variable half(b, "half", 0);
  Variable done(b, "done", 1);
  b.repeat_while(less(*done, n), [&] {
    Expr from = b.let("from", *half);
    Expr stride = b.let("stride", *done);
    Expr radix = smallest_factor(b, floor_div(n, stride));
    Expr rest = b.let("rest", floor_div(n, stride * radix));
    b.for_each({rest, radix, stride}, [&](const Indices& at) {
      Variable real(b, "real", in_float64(0));
      Variable imaginary(b, "imaginary", in_float64(0));
      b.for_each({radix}, [&](const Indices& term) {
        Expr source = stride * (at[0] + term[0] * rest);
        Expr power = b.let("power", floor_mod(source * at[1], n));
        auto x = [&](int part) { return work({from, source + at[2], part}); };
        real.set(*real + x(0) * roots({power, 0}) - x(1) * roots({power, 1}));
        imaginary.set(*imaginary + x(0) * roots({power, 1}) + x(1) * roots({power, 0}));
      });
      Expr target = stride * (radix * at[0] + at[1]) + at[2];
      b.store(work, {1 - from, target, 0}, *real);
      b.store(work, {1 - from, target, 1}, *imaginary);
    });
    half.set(1 - from);
    done.set(stride * radix);
  });
  return *half;
}

}  // namespace

Value fourier_transform(graph::Builder& g, const Value& x, int axis, const Expr& length, Fourier how) {
  DType dtype = expect_same_dtype({x}, Domain::Float);
  const Expr& parts = x.shape().back();
  g.require(equal(parts, 1) | equal(parts, 2), "the last axis must have size 1 or 2");
  if (how.onesided && !how.inverse) g.require(equal(parts, 1), "a one-sided transform needs a real signal");
  g.require(less(0, length) & less_equal(length, INT32_MAX), "the transform's length is out of range");
  bool makes_real_signal = how.onesided && how.inverse;
  Shape shape = replaced(x.shape(), {axis}, how.onesided && !how.inverse ? floor_div(length, 2) + 1 : length);
  shape.back() = makes_real_signal ? 1 : 2;

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    Expr n = maximum(length, 1);
    Buffer roots = mutable_array(b, "roots", {DType::Float64, {n, 2}}, [&](const Indices& at) {
      Expr angle = expr::real(DType::Float64, (how.inverse ? 2 : -2) * std::numbers::pi) * in_float64(at[0]) /
                   in_float64(n);
      return if_then_else(equal(at[1], 0), cos(angle), sin(angle));
    });
    Buffer work = b.temporary("work", DType::Float64, {2, n, 2});
    Buffer result = b.temporary("transformed", dtype, results[0].shape);
    int last = static_cast<int>(result.rank()) - 1;
    b.for_each(replaced(result.shape(), {axis, last}, 1), [&](const Indices& row) {
      auto place = [&](const Expr& i, const Expr& part) {
        return replaced(replaced(row, {axis}, i), {last}, part);
      };
      b.for_each({n, 2}, [&](const Indices& at) {
        // The missing side of a real signal's spectrum is the conjugate of the other.
        Expr is_mirrored = expr::boolean(makes_real_signal) & less(n, 2 * at[0]);
        Expr i = select(is_mirrored, n - at[0], at[0]);
        Expr given = if_then_else(less(i, in[0].shape()[axis]) & less(at[1], parts),
                                  in_float64(in[0](place(i, at[1]))), 0);
        b.store(work, {0, at[0], at[1]}, select(is_mirrored & equal(at[1], 1), -given, given));
      });
      Expr half = transform(b, work, roots);
      b.for_each(pick(result.shape(), {axis, last}), [&](const Indices& at) {
        Expr sum = work({half, at[0], at[1]});
        b.store(result, place(at[0], at[1]), cast(dtype, how.inverse ? sum / in_float64(n) : sum));
      });
    });
    return std::vector{result};
  };
  return compute(g, "fourier", {x}, {{dtype, shape}}, stages)[0];
}

}  // namespace tilery::ops
