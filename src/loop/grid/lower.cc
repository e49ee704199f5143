#include "loop/grid/lower.h"

#include "loop/grid/cooperative_tile.h"
#include "loop/grid/map_to_grids.h"
#include "loop/lower/flatten.h"
#include "loop/lower/inline_math.h"
#include "loop/lower/plain_arithmetic.h"
#include "loop/lower/resolve_marks.h"
#include "loop/lower/short_floats.h"
#include "loop/lower/simplify_loops.h"
#include "loop/verifier.h"

namespace tilery::loop {

Lowered lower_to_grids(Function scheduled, const GridOptions& options, const PassObserver& observe) {
  verify(scheduled);
  drop_accelerator_marks(scheduled.body);
  resolve_marks_for_gpu(scheduled.body);
  expand_cooperative_tiles(scheduled);
  if (observe) observe("expand-tiles", scheduled);
  Lowered lowered = flatten(std::move(scheduled), Processor::Gpu);
  const PassRunner run(lowered.function, observe);
  run("map-to-grids", [&](Body& body) { map_to_grids(body, options.warp_size); });
  run("simplify", simplify_loops);
  run("widen-short-floats", [&](Body& body) { widen_short_floats(body, options.converts_float16); });
  run("inline-math", inline_math);
  run("plain-arithmetic", plain_arithmetic);  // last, since the others make what it spells out
  verify(lowered.function);
  return lowered;
}

}  // namespace tilery::loop
