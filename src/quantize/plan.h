// Decides which layers and activations are quantised, and which activations share a scale.
#pragma once

#include "quantize/layers.h"

namespace tilery::quantize {

// An activation with a scale of its own.
struct Source {
  std::string_view tensor;
  // Not where floats or the user see it next: there the largest values, such as the best score, matter most.
  bool may_clip = false;
};

struct Activation {
  std::string_view tensor;
  size_t source;
  // A float tensor that enters a layer stays as it is for its other readers.
  bool is_entry = false;
};

struct Plan {
  std::vector<Layer> layers;  // in an order in which they can run
  std::vector<Source> sources;
  std::map<std::string_view, Activation> activations;

  size_t source_of(std::string_view tensor) const { return activations.at(tensor).source; }
};

// Throws if a name is not a layer's, or if nothing is left to quantise.
Plan make_plan(const FloatModel& model, const std::vector<std::string>& keep_float);

}  // namespace tilery::quantize
