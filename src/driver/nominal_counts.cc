#include "driver/nominal_counts.h"

#include "graph/control.h"
#include "loop/builder.h"

namespace tilery::driver {
namespace {

using graph::Structure;
using loop::Count;
using passes::Group;

std::vector<std::string> extended(std::vector<std::string> path, std::string name) {
  path.push_back(std::move(name));
  return path;
}

std::string region_name(const graph::Node& node, size_t region) {
  return describe(node) + std::to_string(region);
}

void add(std::optional<Count>& total, const std::optional<Count>& part) {
  if (total && part) {
    total->add(*part);
  } else {
    total.reset();
  }
}

// How likely the node is to do the real work of its sources.
int weight_of(const graph::Node& node) {
  if (node.op.structure() == Structure::View || node.op.structure() == Structure::Reshape) return 0;
  return node.op.structure() == Structure::Contraction ? 2 : 1;
}

}  // namespace

NominalCounts::NominalCounts(const graph::Graph& imported) { add_scope(imported, {}); }

void NominalCounts::add_scope(const graph::Graph& graph, const Path& scope) {
  for (const auto& node : graph.nodes) {
    for (size_t i = 0; i < node->regions.size(); ++i)
      add_scope(node->regions[i], extended(scope, region_name(*node, i)));
    if (as_host_operator(*node) || node->derives_weights || node->sources.empty() || weight_of(*node) == 0)
      continue;
    add(counts_.try_emplace(extended(scope, node->sources.front()), Count{}).first->second, count_of(*node));
  }
}

const std::optional<Count>& NominalCounts::count_of(const graph::Node& node) {
  size_t key = std::hash<std::string_view>()(node.op.name());
  for (const expr::Expr& size : node.results.at(0).shape())
    key = key * 1000003 + std::hash<expr::Expr>()(size);
  std::vector<graph::TensorType> types = graph::types_of(node.inputs);
  for (auto [known, end] = counted_.equal_range(key); known != end; ++known) {
    if (known->second.inputs == types && known->second.op == node.op) return known->second.count;
  }
  loop::Builder b("nominal");
  std::vector<expr::Buffer> inputs;
  for (const graph::TensorType& type : types) inputs.push_back(b.input("input", type.dtype, type.shape));
  graph::compute(b, node, inputs);
  std::optional<Count> count = count_operations(std::move(b).finish({}));
  return counted_.emplace(key, Counted{node.op, std::move(types), std::move(count)})->second.count;
}

NominalCounts::Shares NominalCounts::share_out(const std::vector<Group>& groups) const {
  Shares shares;
  share_out(groups, {}, shares);
  return shares;
}

void NominalCounts::share_out(const std::vector<Group>& groups, const Path& scope, Shares& shares) const {
  struct Claim {
    int weight;
    const Group* group;
  };
  std::map<std::string, Claim> claims;
  for (const Group& group : groups) {
    for (size_t i = 0; i < group.regions.size(); ++i)
      share_out(group.regions[i], extended(scope, region_name(*group.nodes.front(), i)), shares);
    if (group.kind != Group::Kind::Kernel) continue;
    shares[&group] = Count{};
    for (const graph::Node* node : group.nodes) {
      for (const std::string& source : node->sources) {
        // Of equals, the last: by then all the sizes that the count uses are known.
        if (Claim& claim = claims[source]; weight_of(*node) >= claim.weight)
          claim = {weight_of(*node), &group};
      }
    }
  }
  for (const auto& [source, claim] : claims) {
    if (const auto found = counts_.find(extended(scope, source)); found != counts_.end())
      add(shares[claim.group], found->second);
  }
}

}  // namespace tilery::driver
