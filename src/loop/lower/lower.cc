#include "loop/lower/lower.h"

#include "loop/lower/flatten.h"
#include "loop/lower/inline_math.h"
#include "loop/lower/register_tile.h"
#include "loop/lower/resolve_marks.h"
#include "loop/lower/short_floats.h"
#include "loop/lower/simplify_loops.h"
#include "loop/lower/vectorize.h"
#include "loop/verifier.h"

namespace tilery::loop {

Lowered lower(Function scheduled, const PassObserver& observe) {
  verify(scheduled);
  resolve_marks(scheduled.body);
  Lowered lowered = flatten(std::move(scheduled), Processor::Cpu);
  Function& function = lowered.function;
  if (observe) observe("flatten", function);
  auto run = [&](std::string_view name, void (*pass)(Body&)) {
    pass(function.body);
    if (observe) observe(name, function);
  };
  run("expand-tiles", expand_register_tiles);
  run("vectorize", vectorize_loops);
  run("simplify", simplify_loops);  // last of those that do index algebra: it turns FloorDiv into Div
  run("widen-short-floats", [](Body& body) { widen_short_floats(body); });
  run("inline-math", inline_math);  // after widening, which makes more float32 functions
  verify(function);
  return lowered;
}

}  // namespace tilery::loop
