// Every group has one exit: only its last node's results are used outside it. So no cycle can form among
// groups, and they can run in the order of their exits.
#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "graph/control.h"
#include "graph/elements.h"
#include "ops/boundary.h"
#include "passes/passes.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Structure;
using graph::Value;

constexpr int kNone = -1;

// What a reduction over trailing axes runs over. Reductions of the same rows can share one outer loop.
struct Rows {
  graph::Shape shape;
  size_t reduced_rank;
  bool operator==(const Rows&) const = default;
};

std::optional<Rows> rows_of(const Node& node) {
  if (node.op.structure() != Structure::Reduction) return std::nullopt;
  graph::Axes axes = node.op.reduced_axes();
  const graph::Shape& shape = node.inputs[0].shape();
  if (axes.empty() || axes.front() + axes.size() != shape.size()) return std::nullopt;
  return Rows{shape, axes.size()};
}

bool is_anchor(const Node& node) {
  return node.op.structure() == Structure::Contraction || node.op.structure() == Structure::Window;
}

// Nodes are known by their position in the graph, and a group by the position of its exit.
class Fuser {
 public:
  Fuser(const graph::Graph& graph, const FixedNodes& fixed, size_t most_nodes)
      : graph_(graph),
        fixed_(fixed),
        most_nodes_(most_nodes),
        places_(graph.nodes.size()),
        groups_(graph.nodes.size()) {
    for (int i = 0; i < size(); ++i) {
      positions_[&node(i)] = i;
      for (const Value& input : node(i).inputs) {
        if (input.producer()) place_of(input).consumers.push_back(i);
      }
    }
    for (const graph::NamedValue& output : graph.outputs) {
      if (output.value.producer()) place_of(output.value).is_output = true;
    }
  }

  std::vector<Group> partition() && {
    for (int i = 0; i < size(); ++i) {
      if (is_anchor(node(i))) take_epilogue(i);
    }
    mark_ends_of_reductions();
    for (int i = size() - 1; i >= 0; --i) {
      if (places_[i].group == kNone) add(i, group_to_join(i).value_or(i));
    }

    std::vector<Group> groups;
    for (int i = 0; i < size(); ++i) {
      if (places_[i].group == i) groups.push_back(finish(i));
    }
    return groups;
  }

 private:
  struct Place {
    std::vector<int> consumers;
    bool is_output = false;
    bool ends_reduction = false;
    int group = kNone;
  };

  struct Growing {
    std::vector<int> members;
    bool has_anchor = false;
    bool has_reduction = false;
    std::optional<Rows> rows;
  };

  int size() const { return static_cast<int>(graph_.nodes.size()); }
  const Node& node(int i) const { return *graph_.nodes[i]; }
  Place& place_of(const Value& value) { return places_[positions_.at(value.producer())]; }

  void add(int i, int exit) {
    places_[i].group = exit;
    Growing& group = groups_[exit];
    group.members.push_back(i);
    group.has_anchor |= is_anchor(node(i));
    if (node(i).op.structure() == Structure::Reduction) {
      group.has_reduction = true;
      group.rows = rows_of(node(i));
    }
  }

  std::optional<VirtualDevice> device_of(const Node& node) const {
    const auto found = fixed_.find(&node);
    return found == fixed_.end() ? std::nullopt : std::optional(found->second);
  }

  bool fits_epilogue(int i, const Node& anchor) const {
    return places_[i].group == kNone && device_of(node(i)) == device_of(anchor) &&
           node(i).op.structure() == Structure::Map && node(i).results.size() == 1 &&
           node(i).derives_weights == anchor.derives_weights &&
           node(i).results[0].shape() == anchor.results[0].shape();
  }

  // Quantised values should be stored as they are, and widened by the kernel that reads them.
  bool widens_bytes(int earlier, int later) const {
    const DType narrow = node(earlier).results[0].dtype();
    return is_integer(narrow) && size_in_bytes(narrow) == 1 &&
           size_in_bytes(node(later).results[0].dtype()) > 1 && !places_[later].is_output;
  }

  // Follows the anchor's consumers in the graph's order, and keeps the longest run that has one exit.
  void take_epilogue(int anchor) {
    std::vector<int> region;
    std::set<int> waiting{anchor};
    size_t kept = 0;
    int last_consumer = anchor;  // of the nodes in the region before the newest
    do {
      int i = waiting.extract(waiting.begin()).value();
      region.push_back(i);
      if (last_consumer <= i && (kept == 0 || !widens_bytes(region[kept - 1], i))) kept = region.size();
      const Place& place = places_[i];
      if (place.is_output || place.consumers.empty()) break;
      waiting.insert(place.consumers.begin(), place.consumers.end());
      last_consumer = std::max(last_consumer, place.consumers.back());
    } while (region.size() < most_nodes_ && fits_epilogue(*waiting.begin(), node(anchor)));

    for (size_t k = 0; k < kept; ++k) add(region[k], region[kept - 1]);
  }

  // The maps that finish a normalisation belong with its reductions. As the prologue of a following matmul
  // they would cut it in two.
  void mark_ends_of_reductions() {
    for (int i = 0; i < size(); ++i) {
      if (places_[i].group != kNone || node(i).op.structure() != Structure::Map) continue;
      places_[i].ends_reduction = std::ranges::any_of(node(i).inputs, [&](const Value& input) {
        return input.producer() && (place_of(input).ends_reduction || rows_of(*input.producer()));
      });
    }
  }

  std::optional<int> group_to_join(int i) const {
    const Place& place = places_[i];
    if (place.is_output || place.consumers.empty()) return std::nullopt;
    int exit = places_[place.consumers[0]].group;
    bool holds_all_consumers =
        std::ranges::all_of(place.consumers, [&](int c) { return places_[c].group == exit; });
    return holds_all_consumers && can_join(i, exit) ? std::optional(exit) : std::nullopt;
  }

  bool can_join(int i, int exit) const {
    const Growing& group = groups_[exit];
    if (group.members.size() >= most_nodes_ || node(exit).op.structure() == Structure::Opaque ||
        node(exit).derives_weights != node(i).derives_weights ||
        device_of(node(exit)) != device_of(node(i))) {
      return false;
    }
    switch (node(i).op.structure()) {
      case Structure::Map: return !(group.has_anchor && places_[i].ends_reduction);
      case Structure::View:
      case Structure::Reshape: return true;
      case Structure::Reduction: {
        std::optional<Rows> rows = rows_of(node(i));
        return rows && !group.has_anchor && (!group.has_reduction || group.rows == rows);
      }
      case Structure::Window:
      case Structure::Contraction:
      case Structure::Opaque: return false;
    }
    return false;
  }

  Group finish(int exit) {
    std::vector<int>& members = groups_[exit].members;
    std::ranges::sort(members);
    Group group{.outputs = node(exit).results};
    if (as_host_operator(node(exit))) {
      group = {Group::Kind::Host, {&node(exit)}, node(exit).inputs, node(exit).results};
      for (const graph::Graph& region : node(exit).regions)
        group.regions.push_back(fuse(region, fixed_, most_nodes_));
      return group;
    }
    if (node(exit).derives_weights) {
      group.kind = Group::Kind::Weight;
    } else if (members.size() == 1 &&
               (node(exit).op.structure() == Structure::Reshape || node(exit).op.as<ops::Boundary>()) &&
               !places_[exit].is_output && !node(exit).inputs[0].is_weight()) {
      group.kind = Group::Kind::Alias;
    }

    std::unordered_set<Value> listed;
    for (int i : members) {
      group.nodes.push_back(&node(i));
      for (const Value& input : node(i).inputs) {
        bool is_inside = input.producer()
                             ? place_of(input).group == exit
                             : group.kind != Group::Kind::Alias && graph::as_single_constant(input);
        if (!is_inside && listed.insert(input).second) group.inputs.push_back(input);
      }
    }
    return group;
  }

  const graph::Graph& graph_;
  const FixedNodes& fixed_;
  size_t most_nodes_;
  std::unordered_map<const Node*, int> positions_;
  std::vector<Place> places_;
  std::vector<Growing> groups_;
};

}  // namespace

std::vector<Group> fuse(const graph::Graph& graph, const FixedNodes& fixed, size_t most_nodes) {
  return Fuser(graph, fixed, most_nodes).partition();
}

}  // namespace tilery::passes
