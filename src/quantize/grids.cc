#include "quantize/grids.h"

#include <algorithm>
#include <cmath>

#include "onnx/node_order.h"

namespace tilery::quantize {
namespace {

// Any scale would do for an activation that was always 0. This one is near those of its likely neighbours.
constexpr float kScaleOfZeros = 0x1p-8F;
// In units of a sum. The other half of an int32 is for the products.
constexpr double kLargestBias = 0x1p30;
// In steps of the result. Finer sums would add nothing, and a dead channel needs some scale.
constexpr double kFinestSum = 0x1p-22;
// What hardware with only shifts can do: between a sum and its result, and between the terms of an Add.
constexpr double kLongestShift = 0x1p15;
constexpr double kWidestAlignment = 0x1p8;

float largest_magnitude(const std::vector<float>& numbers) {
  float largest = 0;
  for (const float number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

class GridChooser {
 public:
  GridChooser(const Plan& plan, const std::vector<Histogram>& histograms, Scales scales)
      : plan_(plan), scales_(scales) {
    for (size_t i = 0; i < histograms.size(); ++i)
      grids_.sources.push_back(grid_of(histograms[i], plan.sources[i].may_clip));
    for (const Layer& layer : plan.layers)
      grids_.weights.push_back(layer.is_quantized && layer.product ? scales_of(layer) : std::vector<float>());
  }

  Grids run() && {
    // Scales only grow, and `coarsen` throws before they overflow, so this ends.
    while (scales_ == Scales::PowerOfTwo && std::exchange(has_changed_, false)) {
      for (size_t i = 0; i < plan_.layers.size(); ++i) {
        const Layer& layer = plan_.layers[i];
        if (!layer.is_quantized) continue;
        layer.product ? limit_shift(layer, grids_.weights[i][0]) : limit_alignment(layer);
      }
    }
    return std::move(grids_);
  }

 private:
  float& scale_of(std::string_view tensor) { return grids_.sources[plan_.source_of(tensor)].scale; }

  Grid grid_of(const Histogram& histogram, bool may_clip) const {
    if (histogram.is_all_zero()) return {kScaleOfZeros};
    return scales_ == Scales::PowerOfTwo ? histogram.best_power_of_two(may_clip)
                                         : histogram.best_grid(may_clip);
  }

  std::vector<float> scales_of(const Layer& layer) {
    const Product& product = *layer.product;
    if (scales_ == Scales::PowerOfTwo) {
      Histogram histogram;
      histogram.add(product.weights.values);
      return {histogram.best_power_of_two(/*may_clip=*/true).scale};
    }
    std::vector<float> scales(product.channels());
    product.for_each_weight([&](size_t i, size_t channel) {
      scales[channel] = std::max(scales[channel], std::abs(product.weights.values[i]) / INT8_MAX);
    });
    for (size_t channel = 0; channel < scales.size(); ++channel) {
      const double bias = product.bias.empty() ? 0 : std::abs(product.bias[channel]);
      const double least_unit = std::max(bias / kLargestBias, scale_of(layer.result) * kFinestSum);
      scales[channel] = std::max(
          {scales[channel], static_cast<float>(least_unit / scale_of(layer.operands[0])), kLeastScale});
    }
    return scales_ == Scales::PerChannel ? scales : std::vector{std::ranges::max(scales)};
  }

  void coarsen(float& scale, double least, const Layer& layer) {
    if (scale >= least) return;
    scale = static_cast<float>(std::exp2(std::ceil(std::log2(least))));
    has_changed_ = true;
    if (scale > 1 / kLeastScale) {
      throw unsupported("{}: no powers of two suit both it and its neighbours; keep it in floats",
                        onnx::describe(*layer.node));
    }
  }

  void limit_shift(const Layer& layer, float& weights) {
    const double input = scale_of(layer.operands[0]);
    float& result = scale_of(layer.result);
    coarsen(weights, largest_magnitude(layer.product->bias) / kLargestBias / input, layer);
    coarsen(weights, result / kLongestShift / input, layer);
    coarsen(result, input * weights, layer);
  }

  void limit_alignment(const Layer& layer) {
    const std::array tensors{layer.operands[0], layer.operands[1], layer.result};
    const double coarsest = std::max({scale_of(tensors[0]), scale_of(tensors[1]), scale_of(tensors[2])});
    for (const std::string_view tensor : tensors)
      coarsen(scale_of(tensor), coarsest / kWidestAlignment, layer);
  }

  const Plan& plan_;
  Scales scales_;
  Grids grids_;
  bool has_changed_ = true;
};

}  // namespace

Grids choose_grids(const Plan& plan, const std::vector<Histogram>& histograms, Scales scales) {
  return GridChooser(plan, histograms, scales).run();
}

}  // namespace tilery::quantize
