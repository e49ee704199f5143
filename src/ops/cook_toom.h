// The matrices of Winograd's convolution along one axis: outputs = output · ((weight · taps) ⊙ (input ·
// inputs)).
#pragma once

#include <cstdint>
#include <vector>

namespace tilery::ops {

using Matrix = std::vector<std::vector<double>>;

struct CookToom {
  Matrix input;   // points × points
  Matrix weight;  // points × taps
  Matrix output;  // outputs × points
};

// There are outputs + taps - 1 points: 4 or 6, unless there is only one output. The points p and -p are
// neighbours.
CookToom cook_toom(int64_t outputs, int64_t taps);

}  // namespace tilery::ops
