#pragma once

#include "quantize/grids.h"
#include "quantize/model_editor.h"

namespace tilery::quantize {

// Gives the layers integer constants, and quantises their activations. A result keeps its name, for the
// dequantised tensor.
void write_qdq(ModelEditor& editor, const Plan& plan, const Grids& grids);

}  // namespace tilery::quantize
