// Chooses the int8 grid that suits some numbers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tilery::quantize {

// The real numbers (step - zero point) * scale.
struct Grid {
  float scale;
  int zero_point = 0;
};

// The product of two such scales is still a normal float.
inline constexpr float kLeastScale = 0x1p-60F;

// Its bins widen with the magnitude, so it needs no range beforehand.
class Histogram {
 public:
  Histogram();

  void add(std::span<const float> numbers);
  bool is_finite() const;
  bool is_all_zero() const { return least_ == 0 && most_ == 0; }

  // The grid with the least squared error; unless it `may_clip`, the finest that holds every number.
  Grid best_grid(bool may_clip) const;
  Grid best_power_of_two(bool may_clip) const;

 private:
  double squared_error(const Grid& grid) const;
  Grid best_of(const std::vector<Grid>& grids) const;

  std::vector<uint64_t> counts_;
  float least_ = 0;
  float most_ = 0;
};

}  // namespace tilery::quantize
