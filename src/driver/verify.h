// Checks an artifact against an unfused, unscheduled run of its model.
#pragma once

#include <optional>

#include "driver/compile.h"
#include "runtime/runnable.h"

namespace tilery::driver {

struct OutputCheck {
  std::string name;
  // The relative L2 error of floats, and the share of any other elements that differ. Infinite if the types
  // or shapes differ, or the places of NaN and infinity.
  double error;
  double tolerance;

  bool agrees() const { return error <= tolerance; }
};

struct Verification {
  std::vector<OutputCheck> outputs;
  // If an output disagrees: the nodes of the artifact's first kernel whose result is not the reference's.
  // Empty if no kernel can be blamed.
  std::vector<std::string> diverging_nodes;
};

// `tolerance` is for floats, and by default follows from their type. Other elements must be equal.
Verification verify(const runtime::Runnable& artifact, const ModelSource& model,
                    std::span<const runtime::TensorView> inputs, std::optional<double> tolerance = {});

}  // namespace tilery::driver
