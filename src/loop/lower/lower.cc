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

PassRunner::PassRunner(Function& flattened, const PassObserver& observe)
    : function_(flattened), observe_(observe) {
  if (observe_) observe_("flatten", function_);
}

void PassRunner::operator()(std::string_view name, const std::function<void(Body&)>& pass) const {
  pass(function_.body);
  if (observe_) observe_(name, function_);
}

Lowered lower(Function scheduled, const PassObserver& observe) {
  verify(scheduled);
  resolve_marks(scheduled.body);
  Lowered lowered = flatten(std::move(scheduled), Processor::Cpu);
  const PassRunner run(lowered.function, observe);
  run("expand-tiles", expand_register_tiles);
  run("vectorize", vectorize_loops);
  run("simplify", simplify_loops);  // last of those that do index algebra: it turns FloorDiv into Div
  run("widen-short-floats", [](Body& body) { widen_short_floats(body); });
  run("inline-math", inline_math);  // after widening, which makes more float32 functions
  verify(lowered.function);
  return lowered;
}

}  // namespace tilery::loop
