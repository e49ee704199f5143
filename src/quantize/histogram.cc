#include "quantize/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilery::quantize {
namespace {

// A bin is a float's sign, its exponent and five more bits, so it is at most 3% wide.
constexpr int kDroppedBits = 18;
constexpr uint32_t kBins = 1U << (32 - kDroppedBits);
// Clipping is tried down to a range this many halvings smaller.
constexpr int kMostHalvings = 4;
constexpr int kTriesPerHalving = 8;

uint32_t bin_of(float number) { return std::bit_cast<uint32_t>(number) >> kDroppedBits; }
float middle_of(uint32_t bin) { return std::bit_cast<float>((2 * bin + 1) << (kDroppedBits - 1)); }

}  // namespace

Histogram::Histogram() : counts_(kBins) {}

void Histogram::add(std::span<const float> numbers) {
  float least = least_, most = most_;
  for (const float number : numbers) {
    ++counts_[bin_of(number)];
    least = std::min(least, number);
    most = std::max(most, number);
  }
  least_ = least;
  most_ = most;
}

bool Histogram::is_finite() const {
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] != 0 && !std::isfinite(middle_of(bin))) return false;
  }
  return true;
}

double Histogram::squared_error(const Grid& grid) const {
  const double scale = grid.scale;
  const double low = (INT8_MIN - grid.zero_point) * scale, high = (INT8_MAX - grid.zero_point) * scale;
  double sum = 0;
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] == 0) continue;
    const double number = std::clamp(middle_of(bin), least_, most_);
    const double clipped = number - std::clamp(number, low, high);
    // Rounding errors are uniform, except that the smallest numbers become 0.
    const double rounded = std::abs(number) < scale / 2 ? number * number : scale * scale / 12;
    sum += static_cast<double>(counts_[bin]) * (clipped * clipped + rounded);
  }
  return sum;
}

Grid Histogram::best_of(const std::vector<Grid>& grids) const {
  std::vector<double> errors;
  for (const Grid& grid : grids) errors.push_back(squared_error(grid));
  return grids[std::ranges::min_element(errors) - errors.begin()];
}

Grid Histogram::best_grid(bool may_clip) const {
  std::vector<Grid> grids;
  for (int i = 0; i <= (may_clip ? kMostHalvings * kTriesPerHalving : 0); ++i) {
    const double limit = std::max(-least_, most_) * std::exp2(-static_cast<double>(i) / kTriesPerHalving);
    const double low = std::max<double>(least_, -limit), high = std::min<double>(most_, limit);
    const float scale = std::max(static_cast<float>((high - low) / UINT8_MAX), kLeastScale);
    grids.push_back({scale, INT8_MIN + static_cast<int>(std::lround(-low / scale))});
  }
  return best_of(grids);
}

Grid Histogram::best_power_of_two(bool may_clip) const {
  const double needed = std::max<double>({least_ / INT8_MIN, most_ / INT8_MAX, kLeastScale});
  const auto widest = static_cast<float>(std::exp2(std::ceil(std::log2(needed))));
  std::vector<Grid> grids;
  for (int i = 0; i <= (may_clip ? kMostHalvings : 0); ++i)
    grids.push_back({std::max(std::ldexp(widest, -i), kLeastScale)});
  return best_of(grids);
}

}  // namespace tilery::quantize
