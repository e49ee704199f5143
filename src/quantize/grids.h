// Chooses every scale of a model.
#pragma once

#include "quantize/histogram.h"
#include "quantize/plan.h"
#include "quantize/scales.h"

namespace tilery::quantize {

struct Grids {
  std::vector<Grid> sources;
  // For each layer: one scale, or one for each channel, or none if it has no quantised weights.
  std::vector<std::vector<float>> weights;
};

// There is a histogram for each of the plan's sources.
Grids choose_grids(const Plan& plan, const std::vector<Histogram>& histograms, Scales scales);

}  // namespace tilery::quantize
