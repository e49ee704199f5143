#include "ops/conv_transpose.h"

#include "expr/printer.h"
#include "expr/simplify.h"
#include "graph/fold.h"
#include "loop/schedule/choices.h"
#include "ops/computation.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// Over that of a matrix product for all taps, whose large result must then be added up.
constexpr double kMostWorkOfPhases = 1.15;

// One of the windows that may cover a position.
struct Cover {
  Expr window;
  Expr tap;
  Expr is_real;
};

// Without dilation, only every stride-th tap can land on a position.
Expr count_covers(const Slide& slide, const Expr& taps) {
  return slide.dilation == 1 ? ceil_div(taps, slide.stride) : taps;
}

Cover cover_of(const Slide& slide, const Expr& taps, const Expr& position, const Expr& which) {
  Expr padded = position + slide.pad_before;
  if (slide.dilation == 1) {
    Expr tap = floor_mod(padded, slide.stride) + which * slide.stride;
    return {floor_div(padded, slide.stride) - which, tap, less(tap, taps)};
  }
  Expr start = padded - which * slide.dilation;
  return {floor_div(start, slide.stride), which, equal(floor_mod(start, slide.stride), 0)};
}

Axes with_axis_last(int axis, int rank) {
  Axes order = axis_range(0, rank);
  order.erase(order.begin() + axis);
  order.push_back(axis);
  return order;
}

void require_no_negative_size(graph::Builder& g, const Shape& image) {
  for (const Expr& size : image)
    g.require(less_equal(0, size), fmt::format("the image {} has a negative size", expr::to_string(image)));
}

// From [outer..., windows..., taps × channels] to [outer..., image..., channels].
Value overlap_add(graph::Builder& g, const Value& columns, const std::vector<Slide>& slides,
                  const Shape& taps, const Shape& image, const Expr& channels) {
  size_t outer = columns.rank() - image.size() - 1;
  require_no_negative_size(g, image);
  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    Shape covers;
    for (size_t i = 0; i < slides.size(); ++i) covers.push_back(count_covers(slides[i], taps[i]));
    auto term = [&](const Indices& at, const Indices& which) {
      Indices source = first_of(at, outer);
      Indices tap;
      Expr is_real = expr::boolean(true);
      for (size_t i = 0; i < which.size(); ++i) {
        Cover cover = cover_of(slides[i], taps[i], at[outer + i], which[i]);
        is_real = is_real & cover.is_real & is_within(cover.window, in[0].shape()[outer + i]);
        source.push_back(cover.window);
        tap.push_back(cover.tap);
      }
      source.push_back(expr::flatten_index(tap, taps) * channels + at.back());
      return if_then_else(is_real, in[0](source), 0);
    };
    return std::vector{b.reduce("overlap_add", results[0].shape, loop::Combiner::Sum, covers, term)};
  };
  Shape shape = joined({first_of(columns.shape(), outer), image, {channels}});
  return compute(g, "overlap_add", {columns}, {{columns.dtype(), shape}}, stages)[0];
}

// The windows of `by_phases` overhang the image, which costs most on small ones. Their padding is multiplied
// too, so the weights must be finite.
bool suits_phases(const Value& x, const Value& weights, const Window& window, const Shape& image) {
  double work = 1;
  for (size_t i = 0; i < image.size(); ++i) {
    const Slide& slide = window.slides[i];
    const int64_t cropped = slide.pad_before.as_integer().value_or(-1);
    if (slide.dilation != 1 || slide.size % slide.stride != 0 || cropped < 0 || cropped >= slide.size)
      return false;
    const Expr windows = ceil_div(image[i] + cropped % slide.stride, slide.stride);
    work *= loop::typical(windows) / std::max(loop::typical(x.shape()[2 + i]), 1.0);
  }
  return work <= kMostWorkOfPhases && weights.storage() && is_finite(weights);
}

// The outputs at one position modulo the stride are a plain convolution, with every stride-th tap reversed.
// One convolution computes all those phases as channels, and they are then interleaved.
Value by_phases(graph::Builder& g, const Value& x, const Value& weights, const Window& window,
                const Shape& image) {
  const int rank = static_cast<int>(image.size());
  const Expr& outputs = weights.shape()[1];
  Window plain{.channels_last = true};
  Shape strides;
  Shape split = first_of(weights.shape(), 2);  // then a tap and a phase for each axis
  Slice reversed = Slice::whole(split);
  Slice kept = Slice::whole({x.shape()[0]});
  for (int i = 0; i < rank; ++i) {
    const Slide& slide = window.slides[i];
    const int64_t taps = slide.size / slide.stride;
    const auto [skipped, cropped] = std::div(*slide.pad_before.as_integer(), slide.stride);
    const Expr windows = maximum(ceil_div(image[i] + cropped, slide.stride), 1);
    plain.slides.push_back(
        {taps, 1, 1, taps - 1 - skipped, expr::simplify(maximum(windows + skipped - x.shape()[2 + i], 0))});
    strides.emplace_back(slide.stride);
    split.insert(split.end(), {taps, slide.stride});
    reversed.runs.insert(reversed.runs.end(), {{taps - 1, taps, -1}, {0, slide.stride}});
    kept.runs.push_back({cropped, image[i]});
  }
  kept.runs.push_back({0, outputs});

  Axes by_phase{1, 0};
  Axes interleaved{0};
  for (int i = 0; i < rank; ++i) {
    by_phase.insert(by_phase.begin() + i, 3 + 2 * i);
    by_phase.push_back(2 + 2 * i);
    interleaved.insert(interleaved.end(), {1 + i, 1 + rank + i});
  }
  interleaved.push_back(1 + 2 * rank);
  const Value kernel =
      reshape(g, transpose(g, slice(g, reshape(g, weights, split), reversed), by_phase),
              joined({{expr::element_count(strides) * outputs, weights.shape()[0]}, plain.sizes()}));
  const Axes channels_last = with_axis_last(1, x.rank());
  const Value phases = g.add(Conv{plain}, {transpose(g, x, channels_last), kernel});
  Shape whole = first_of(phases.shape(), 1 + rank);
  const Value pixels = transpose(g, reshape(g, phases, joined({whole, strides, {outputs}})), interleaved);
  for (int i = 0; i < rank; ++i) whole[1 + i] = whole[1 + i] * strides[i];
  whole.push_back(outputs);
  return transpose(g, slice(g, reshape(g, pixels, whole), kept), inverse_of(channels_last));
}

}  // namespace

Value fold_blocks(graph::Builder& g, const Value& x, const std::vector<Slide>& slides, const Shape& block,
                  const Shape& image) {
  Shape windows;
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    g.require(less(0, block[i]) & less_equal(block[i], INT32_MAX), "a size of the block is out of range");
    Expr room = image[i] + slide.pad_before + slide.pad_after - (block[i] - 1) * slide.dilation - 1;
    windows.push_back(floor_div(room, slide.stride) + 1);
  }
  graph::check_limits(block);
  const Expr& batch = x.shape()[0];
  Expr taps = expr::element_count(block);
  Expr channels = floor_div(x.shape()[1], taps);
  Value blocks = reshape(g, cast(g, x, working_type(x.dtype())), {batch, channels, taps, x.shape()[2]});
  Value columns =
      reshape(g, transpose(g, blocks, {0, 1, 3, 2}), joined({{batch, channels}, windows, {taps}}));
  Value sums = overlap_add(g, columns, slides, block, image, 1);
  return cast(g, squeeze(g, sums, {sums.rank() - 1}), x.dtype());
}

Value conv_transpose(graph::Builder& g, const Value& x, const Value& weights, const Window& window,
                     int64_t groups, const Shape& image) {
  DType working = working_type(expect_same_dtype({x, weights}, Domain::Float));
  if (groups < 1 || groups > INT32_MAX) throw invalid_model("there cannot be {} groups", groups);
  const Expr& batch = x.shape()[0];
  const Expr& outputs = weights.shape()[1];
  Expr inputs = expr::simplify(floor_div(weights.shape()[0], groups));
  require_shape(g, weights, joined({{x.shape()[1], outputs}, window.sizes()}), "the weights");
  g.require(equal(inputs * groups, weights.shape()[0]),
            fmt::format("the channels do not divide into {} groups", groups));

  if (groups == 1 && x.dtype() == working && suits_phases(x, weights, window, image)) {
    require_no_negative_size(g, image);
    return by_phases(g, x, weights, window, image);
  }

  // One matrix product gives every tap of every input pixel, so nothing is spent on the gaps of a stride.
  Axes channels_last = with_axis_last(2, x.rank() + 1);
  Value pixels =
      transpose(g, reshape(g, x, joined({{batch, groups, inputs}, after(x.shape(), 2)})), channels_last);
  Value taps =
      transpose(g, reshape(g, weights, joined({{groups, inputs, outputs}, window.sizes()})), channels_last);
  taps = reshape(
      g, taps,
      joined(
          {{groups}, Shape(image.size() - 1, 1), {inputs, expr::element_count(window.sizes()) * outputs}}));
  Value columns = g.add(MatMul{}, {cast(g, pixels, working), cast(g, taps, working)});
  Value sums = transpose(g, overlap_add(g, columns, window.slides, window.sizes(), image, outputs),
                         inverse_of(channels_last));
  return reshape(g, sums, joined({{batch, groups * outputs}, after(sums.shape(), 3)}));
}

}  // namespace tilery::ops
