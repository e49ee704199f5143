// Pooling, depthwise convolution, and reductions over outer axes. A few vectors of channels stay in registers
// for the whole window.
#include <algorithm>

#include "backend/cpu/rules.h"

namespace tilery::cpu {
namespace {

// Enough independent chains to cover the latency of one.
constexpr int kAccumulators = 4;

}  // namespace

void schedule_window(Schedule& schedule, const Block& window, const Block& epilogue,
                     const Hardware& hardware) {
  namespace step = loop::step;
  const std::string name = window.output.name();
  const int lanes = lanes_along(window, window.spatial.back(), hardware);

  std::vector<std::string> outer = schedule.loops(epilogue.output.name());
  const auto [group, channels] = schedule.split(outer.back(), int64_t{kAccumulators} * lanes);
  outer.back() = group;
  schedule.apply(step::Vectorize{channels, lanes});

  std::vector<std::string> own = schedule.loops(name);
  schedule.apply(step::ComputeAt{name, group});
  const auto last_spatial = own.begin() + std::ssize(window.spatial) - 1;
  std::rotate(last_spatial, last_spatial + 1, own.end());
  schedule.apply(step::Reorder{own});
  schedule.apply(step::Vectorize{own.back(), lanes});

  fuse_and_parallelize(schedule, outer, typical_count(window.spatial) * typical_count(window.reduced));
}

}  // namespace tilery::cpu
