#pragma once

#include "quantize/grids.h"
#include "quantize/model_editor.h"

namespace tilery::quantize {

// Activations seldom average 0, so the rounding of weights shifts each channel of a result. This measures the
// shifts in a scratch copy of the float model, and takes them off the biases. It calls `on_sample` before
// each.
void correct_biases(Plan& plan, const Grids& grids, ModelEditor scratch, const Samples& samples,
                    const std::function<void(size_t)>& on_sample);

}  // namespace tilery::quantize
