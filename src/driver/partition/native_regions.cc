#include "driver/partition/native_regions.h"

#include <set>

#include "passes/passes.h"
#include "support/lists.h"

namespace tilery::driver {
namespace {

using graph::NodeSet;
using passes::Group;

constexpr size_t kMostRemainders = 64;

std::vector<NodeSet> sets_of(const std::vector<Group>& groups, const graph::Dataflow& flow,
                             const passes::Pins& pins) {
  const auto has_no_choice = [&](const graph::Node* node) {
    return pins.of(*node) || node->op.structure() == graph::Structure::Opaque;
  };
  std::vector<NodeSet> sets;
  for (const Group& group : groups) {
    if ((group.kind == Group::Kind::Kernel || group.kind == Group::Kind::Alias) &&
        std::ranges::none_of(group.nodes, has_no_choice))
      sets.push_back(flow.set_of(group.nodes));
  }
  return sets;
}

// After taking away any disjoint claims.
std::set<NodeSet> remainders_of(const NodeSet& group,
                                const std::multimap<int, const NodeSet*>& claims_by_node) {
  std::set<NodeSet> bites;
  for (const int node : group) {
    for (auto [next, end] = claims_by_node.equal_range(node); next != end; ++next)
      bites.insert(graph::without(group, graph::without(group, *next->second)));
  }
  std::vector<NodeSet> found{group};
  std::set<NodeSet> remainders{group};
  for (size_t i = 0; i < found.size() && found.size() < kMostRemainders; ++i) {
    for (const NodeSet& bite : bites) {
      if (!std::ranges::includes(found[i], bite)) continue;
      if (NodeSet rest = graph::without(found[i], bite); remainders.insert(rest).second)
        found.push_back(std::move(rest));
    }
  }
  return remainders;
}

}  // namespace

NativeRegions native_regions(const graph::Dataflow& flow, const passes::Devices& devices,
                             const passes::Pins& pins, std::span<const NodeSet> claims) {
  const passes::FixedNodes fixed = find_fixed_nodes(flow.graph(), devices, pins);
  std::vector<Group> groups = passes::fuse(flow.graph(), fixed);
  const std::vector<NodeSet> fused = sets_of(groups, flow, pins);
  place(groups, flow.graph(), devices, fixed);
  chain(groups, flow.graph(), devices);

  NativeRegions regions{sets_of(groups, flow, pins), {claims.begin(), claims.end()}};
  std::multimap<int, const NodeSet*> claims_by_node;
  for (const NodeSet& claim : claims) {
    for (const int node : claim) claims_by_node.emplace(node, &claim);
  }
  for (const NodeSet& group : fused) {
    for (const NodeSet& rest : remainders_of(group, claims_by_node))
      regions.others = concatenated(std::move(regions.others), flow.split_by_exits(rest));
  }
  return regions;
}

}  // namespace tilery::driver
