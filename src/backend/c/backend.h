// The back end that writes C99, for processors with little memory and no vectors but Arm's for
// microcontrollers.
#pragma once

#include "graph/backend.h"
#include "graph/value.h"
#include "loop/lower/lower.h"
#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "target/c_target.h"

namespace tilery::c {

class Backend final : public graph::Backend {
 public:
  static constexpr std::string_view kName = "c";

  std::string_view name() const override { return kName; }
  bool supports(const graph::Node&) const override { return true; }
  // Both factors of a convolution are then contiguous.
  bool wants_channels_last(const graph::Node&) const override { return true; }
  // Its weights would not fit.
  std::vector<int64_t> winograd_tile(const graph::Node&) const override { return {}; }
  bool wants_tables() const override { return true; }
  bool wants_chain(graph::Nodes, const graph::Value&, graph::Nodes) const override { return false; }
};

// Stores no more than a few sums and one window of a convolution's input.
loop::Schedule schedule_for_c(loop::Function function, const target::CTarget& target);

// Takes any schedule. Afterwards every loop is serial, and each operation means what it does in C.
loop::Lowered lower(loop::Function scheduled, const loop::PassObserver& observe = {});

// The same for a host program, whose buffers are flat already.
void lower_program(loop::Function& program);

}  // namespace tilery::c
