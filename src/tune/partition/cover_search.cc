// A shortest path. A state is the set of covered nodes, and an edge is a piece that holds the first of the
// others.
#include "tune/partition/cover_search.h"

#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <set>

namespace tilery::tune {
namespace {

using graph::NodeSet;

// The first node that is not covered, and the later ones that are.
using State = std::pair<int, NodeSet>;
constexpr int kAllCovered = INT32_MAX;

struct Arrival {
  double cost;
  const std::pair<const State, Arrival>* from;
  size_t piece;
};

State after(const State& state, const NodeSet& piece, const std::set<int>& all) {
  NodeSet covered = graph::united(state.second, piece);
  auto first = all.find(state.first);
  auto later = covered.begin();
  for (; later != covered.end() && *later == *first; ++later) ++first;
  return {first == all.end() ? kAllCovered : *first, {later, covered.end()}};
}

}  // namespace

std::vector<std::vector<size_t>> independent_parts(std::span<const Piece> pieces) {
  std::vector<size_t> parents(pieces.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::map<int, size_t> holders;
  for (size_t i = 0; i < pieces.size(); ++i) {
    for (const int node : pieces[i].nodes) {
      const size_t own = root_of(i);
      parents[own] = root_of(holders.try_emplace(node, i).first->second);
    }
  }
  std::map<size_t, std::vector<size_t>> by_root;
  for (size_t i = 0; i < pieces.size(); ++i) by_root[root_of(i)].push_back(i);
  std::vector<std::vector<size_t>> parts;
  for (auto& [root, part] : by_root) parts.push_back(std::move(part));
  return parts;
}

std::optional<std::vector<size_t>> cheapest_cover(std::span<const Piece> pieces, size_t most_states) {
  std::set<int> all;
  std::multimap<int, size_t> by_first_node;
  for (size_t i = 0; i < pieces.size(); ++i) {
    all.insert(pieces[i].nodes.begin(), pieces[i].nodes.end());
    if (std::isfinite(pieces[i].cost)) by_first_node.emplace(pieces[i].nodes.front(), i);
  }
  const State start{all.empty() ? kAllCovered : *all.begin(), {}};
  std::map<State, Arrival> reached{{start, {0, nullptr, 0}}};
  using Entry = std::pair<double, State>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (queue.emplace(0, start); !queue.empty() && reached.size() <= most_states;) {
    const auto [cost, state] = queue.top();
    queue.pop();
    const auto* here = &*reached.find(state);
    if (cost > here->second.cost) continue;
    if (state.first == kAllCovered) {
      std::vector<size_t> cover;
      for (; here->second.from; here = here->second.from) cover.push_back(here->second.piece);
      return cover;
    }
    for (auto [next, end] = by_first_node.equal_range(state.first); next != end; ++next) {
      const Piece& piece = pieces[next->second];
      if (graph::overlap(piece.nodes, state.second)) continue;
      const Arrival arrival{cost + piece.cost, here, next->second};
      const auto [there, is_new] = reached.try_emplace(after(state, piece.nodes, all), arrival);
      if (!is_new && there->second.cost <= arrival.cost) continue;
      there->second = arrival;
      queue.emplace(arrival.cost, there->first);
    }
  }
  return std::nullopt;
}

}  // namespace tilery::tune
