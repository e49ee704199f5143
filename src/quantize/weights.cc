#include "quantize/weights.h"

#include <algorithm>
#include <cmath>

namespace tilery::quantize {
namespace {

double scale_at(const std::vector<float>& scales, size_t channel) {
  return scales[scales.size() == 1 ? 0 : channel];
}

template <class Integer>
Integer nearest(double number) {
  constexpr double kLimit = std::numeric_limits<Integer>::max();
  return static_cast<Integer>(std::nearbyint(std::clamp(number, -kLimit, kLimit)));
}

// Neighbouring pixels are alike, so what a window gets wrong is mostly the sum of its errors. That is kept
// within half a step, by rounding the weights that are nearest to a tie the other way.
void round_window(std::span<const double> exact, std::span<int8_t> steps) {
  double excess = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    steps[i] = nearest<int8_t>(exact[i]);
    excess += steps[i] - exact[i];
  }
  const int sign = excess > 0 ? 1 : -1;
  for (int moved = 0; std::abs(excess) - moved > 0.5; ++moved) {
    size_t worst = 0;
    for (size_t i = 1; i < exact.size(); ++i) {
      if (sign * (steps[i] - exact[i]) > sign * (steps[worst] - exact[worst])) worst = i;
    }
    steps[worst] = static_cast<int8_t>(steps[worst] - sign);
  }
}

}  // namespace

std::vector<int8_t> weight_steps(const Product& product, const std::vector<float>& scales) {
  const auto& [shape, weights] = product.weights;
  const size_t window = weights.size() / shape[0] / shape[1];
  std::vector<int8_t> steps(weights.size());
  std::vector<double> exact;
  product.for_each_weight([&](size_t i, size_t channel) {
    exact.push_back(
        std::clamp<double>(product.weights.values[i] / scale_at(scales, channel), -INT8_MAX, INT8_MAX));
    if (exact.size() < window) return;
    round_window(exact, std::span(steps).subspan(i + 1 - window, window));
    exact.clear();
  });
  return steps;
}

std::vector<int32_t> bias_steps(const Product& product, const std::vector<float>& scales) {
  std::vector<int32_t> steps;
  for (size_t channel = 0; channel < product.bias.size(); ++channel)
    steps.push_back(nearest<int32_t>(product.bias[channel] / scale_at(scales, channel)));
  return steps;
}

std::vector<float> rounding_errors(const Product& product, const std::vector<float>& scales) {
  const std::vector<int8_t> steps = weight_steps(product, scales);
  std::vector<float> errors(steps.size());
  product.for_each_weight([&](size_t i, size_t channel) {
    errors[i] = static_cast<float>(steps[i] * scale_at(scales, channel) - product.weights.values[i]);
  });
  return errors;
}

}  // namespace tilery::quantize
