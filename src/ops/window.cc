#include "ops/window.h"

#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "loop/builder.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

void check_parameter(std::string_view what, int64_t value, int64_t least) {
  if (value < least || value > INT32_MAX) {
    throw invalid_model("the window's {} is {}, but must be from {} to {}", what, value, least, INT32_MAX);
  }
}

void check(const Slide& slide) {
  check_parameter("size", slide.size, 1);
  check_parameter("stride", slide.stride, 1);
  check_parameter("dilation", slide.dilation, 1);
  check_parameter("reach", slide.reach(), 1);
  check_parameter("padding", slide.pad_before.as_integer().value_or(0), 0);
  check_parameter("padding", slide.pad_after.as_integer().value_or(0), 0);
}

template <class Member>
Shape each(const std::vector<Slide>& slides, Member Slide::* member) {
  Shape list;
  for (const Slide& slide : slides) list.emplace_back(slide.*member);
  return list;
}

}  // namespace

Slide with_same_padding(Slide slide, const Expr& extent, bool odd_goes_before) {
  check(slide);
  Expr total = maximum((ceil_div(extent, slide.stride) - 1) * slide.stride + slide.reach() - extent, 0);
  slide.pad_before = expr::simplify(floor_div(total + (odd_goes_before ? 1 : 0), 2));
  slide.pad_after = expr::simplify(total - slide.pad_before);
  return slide;
}

Shape Window::sizes() const { return each(slides, &Slide::size); }

std::string Window::attributes() const {
  std::string text = "size=" + expr::to_string(sizes());
  auto add_unless_all = [&](int usual, std::string_view name, const Shape& list) {
    if (list != Shape(list.size(), usual)) text += fmt::format(", {}={}", name, expr::to_string(list));
  };
  add_unless_all(1, "stride", each(slides, &Slide::stride));
  add_unless_all(1, "dilation", each(slides, &Slide::dilation));
  add_unless_all(0, "pad_before", each(slides, &Slide::pad_before));
  add_unless_all(0, "pad_after", each(slides, &Slide::pad_after));
  return text + (ceil_mode ? ", ceil_mode" : "") + (channels_last ? ", channels_last" : "");
}

std::vector<Expr> Window::spatial_of(const std::vector<Expr>& list) const {
  auto first = channels_last ? list.begin() + 1 : list.end() - slides.size();
  return {first, first + slides.size()};
}

std::vector<Expr> Window::arrange(const Expr& batch, const std::vector<Expr>& channels,
                                  const std::vector<Expr>& spatial) const {
  std::vector<Expr> list = spatial;
  list.insert(channels_last ? list.end() : list.begin(), channels.begin(), channels.end());
  list.insert(list.begin(), batch);
  return list;
}

Shape Window::count(const Shape& input, Assertions& assertions) const {
  if (slides.empty() || input.size() != slides.size() + 2) {
    throw invalid_model("a window of {} axes cannot slide over the shape {}", slides.size(),
                        expr::to_string(input));
  }
  Shape extents = spatial_of(input);
  Shape counts;
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    check(slide);
    Expr before_the_end = extents[i] + slide.pad_before;
    Expr room = before_the_end + slide.pad_after - slide.reach();
    counts.push_back(ceil_mode
                         ? minimum(ceil_div(room, slide.stride) + 1, ceil_div(before_the_end, slide.stride))
                         : floor_div(room, slide.stride) + 1);
    assertions.require(less_equal(0, counts[i]),
                       fmt::format("the window {} does not fit in the shape {}", expr::to_string(sizes()),
                                   expr::to_string(input)));
    extents[i] = before_the_end + slide.pad_after + (ceil_mode ? slide.stride - 1 : 0);
  }
  graph::check_limits(arrange(input[0], {channel_of(input)}, extents));
  return counts;
}

Buffer Window::padded(loop::Builder& b, const Buffer& input, const Shape& result, const Expr& fill) const {
  Shape extents = spatial_of(input.shape());
  Shape counts = spatial_of(result);
  Shape reached;
  std::vector<bool> overhangs;
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    Expr end = slide.pad_before + extents[i];
    Expr last_tap = maximum((counts[i] - 1) * slide.stride + slide.reach(), 0);
    overhangs.push_back((ceil_mode || slide.pad_after != 0) && !expr::can_prove(less_equal(last_tap, end)));
    reached.push_back(expr::simplify(!overhangs[i] ? end : ceil_mode ? last_tap : end + slide.pad_after));
  }
  if (std::ranges::none_of(overhangs, std::identity()) && reached == extents) return input;

  return b.compute("pad", arrange(input.shape()[0], {channel_of(input.shape())}, reached),
                   [&](const Indices& at) {
                     Indices source = spatial_of(at);
                     Expr inside = expr::boolean(true);
                     for (size_t i = 0; i < slides.size(); ++i) {
                       source[i] = source[i] - slides[i].pad_before;
                       if (slides[i].pad_before != 0) inside = inside & less_equal(0, source[i]);
                       if (overhangs[i]) inside = inside & less(source[i], extents[i]);
                     }
                     return if_then_else(inside, input(arrange(at[0], {channel_of(at)}, source)), fill);
                   });
}

Indices Window::position(const Indices& window, const Indices& tap) const {
  Indices at;
  for (size_t i = 0; i < slides.size(); ++i)
    at.push_back(window[i] * slides[i].stride + tap[i] * slides[i].dilation);
  return at;
}

}  // namespace tilery::ops
