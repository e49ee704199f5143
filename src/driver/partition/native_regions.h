// The regions that Tilery's own kernels offer to a measured partition.
#pragma once

#include "graph/dataflow.h"
#include "passes/devices.h"

namespace tilery::driver {

struct NativeRegions {
  std::vector<graph::NodeSet> by_default;  // disjoint
  // Unchained groups, the claims themselves, and what claims leave of a group. They may repeat.
  std::vector<graph::NodeSet> others;
};

// Each has one exit. Those with a node that is pinned, or that never fuses, are left out.
NativeRegions native_regions(const graph::Dataflow& flow, const passes::Devices& devices,
                             const passes::Pins& pins, std::span<const graph::NodeSet> claims);

}  // namespace tilery::driver
