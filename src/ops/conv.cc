#include "ops/conv.h"

#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// The three forms of a convolution differ in how they index channels, because each keeps its indices affine.
struct Convolver {
  loop::Builder& b;
  const Window& window;
  int64_t groups;
  Buffer image;
  Buffer weights;
  Shape shape;
  DType type;  // of the sums

  Expr inputs_per_group() const { return weights.shape()[1]; }
  Expr outputs_per_group() const { return expr::simplify(floor_div(weights.shape()[0], groups)); }

  Shape taps_and_inputs() const {
    Shape over = window.sizes();
    over.push_back(inputs_per_group());
    return over;
  }

  // `over` starts with the tap.
  Expr term(const Indices& at, const Indices& over, const Expr& image_channel, Indices weight) const {
    weight.insert(weight.end(), over.begin(), over.begin() + window.slides.size());
    const Indices pixel =
        window.arrange(at[0], {image_channel}, window.position(window.spatial_of(at), over));
    return cast(type, image(pixel)) * cast(type, weights(weight));
  }

  Buffer dense() const {
    return b.reduce("conv", shape, loop::Combiner::Sum, taps_and_inputs(),
                    [&](const Indices& at, const Indices& over) {
                      return term(at, over, over.back(), {window.channel_of(at), over.back()});
                    });
  }

  Buffer depthwise() const {
    return b.reduce(
        "conv", shape, loop::Combiner::Sum, window.sizes(), [&](const Indices& at, const Indices& over) {
          const Expr& channel = window.channel_of(at);
          return term(at, over, expr::simplify(floor_div(channel, outputs_per_group())), {channel, 0});
        });
  }

  Buffer grouped() const {
    Expr width = outputs_per_group();
    Shape split = window.arrange(shape[0], {groups, width}, window.spatial_of(shape));
    size_t group_axis = window.channels_last ? split.size() - 2 : 1;
    Buffer sums = b.reduce("conv", split, loop::Combiner::Sum, taps_and_inputs(),
                           [&](const Indices& at, const Indices& over) {
                             const Expr& group = at[group_axis];
                             return term(at, over, group * inputs_per_group() + over.back(),
                                         {group * width + at[group_axis + 1], over.back()});
                           });
    return b.compute("merge_groups", shape, [&](const Indices& at) {
      const Expr& channel = window.channel_of(at);
      return sums(window.arrange(at[0], {floor_div(channel, width), floor_mod(channel, width)},
                                 window.spatial_of(at)));
    });
  }

  Buffer sums() const {
    if (groups == 1) return dense();
    return inputs_per_group() == 1 ? depthwise() : grouped();
  }
};

}  // namespace

std::string Conv::attributes() const {
  return window.attributes() + (groups == 1 ? "" : fmt::format(", groups={}", groups)) +
         (zero_point ? fmt::format(", zero_point={}", *zero_point) : "");
}

TensorType Conv::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 2, 3);
  const Shape& image = inputs[0].shape;
  const Shape& weights = inputs[1].shape;
  Shape counts = window.count(image, assertions);

  std::string mismatch =
      fmt::format("weights of shape {} do not suit an input of shape {}, a window of {} and {} group(s)",
                  expr::to_string(weights), expr::to_string(image), expr::to_string(window.sizes()), groups);
  if (weights.size() != image.size() || groups < 1 || groups > INT32_MAX) throw invalid_model("{}", mismatch);
  for (size_t i = 0; i < window.slides.size(); ++i)
    assertions.require(equal(weights[2 + i], window.slides[i].size), mismatch);
  const Expr& channels = window.channel_of(image);
  assertions.require(equal(floor_div(channels, groups), weights[1]) & equal(floor_mod(channels, groups), 0) &
                         equal(floor_mod(weights[0], groups), 0),
                     mismatch);
  if (inputs.size() == 3) {
    const Shape& bias = inputs[2].shape;
    assertions.require(bias.size() == 1 ? equal(bias[0], weights[0]) : expr::boolean(false),
                       fmt::format("a bias of shape {} does not suit weights of shape {}",
                                   expr::to_string(bias), expr::to_string(weights)));
  }
  return {zero_point ? DType::Int32 : expect_same_dtype(inputs, Domain::Number),
          window.arrange(image[0], {weights[0]}, counts)};
}

Buffer Conv::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  DType working = working_type(result.dtype);
  Buffer image = window.padded(b, widened(b, inputs[0]), result.shape,
                               expr::integer(working_type(inputs[0].dtype()), zero_point.value_or(0)));
  Buffer sums = Convolver{b, window, groups, image, widened(b, inputs[1]), result.shape, working}.sums();
  if (inputs.size() == 2) return converted(b, sums, result.dtype);
  return b.compute("bias", result.shape, [&](const Indices& at) {
    return cast(result.dtype, sums(at) + cast(working, inputs[2]({window.channel_of(at)})));
  });
}

}  // namespace tilery::ops
