// Each step is an expansion move (Boykov, Veksler and Zabih): a minimum cut finds the best set of kernels to
// move to one device.
#include "passes/fewest_copies.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace tilery::passes {
namespace {

// A flow network in which each vertex may have one unit from the source, or room for one to the sink.
class Network {
 public:
  explicit Network(size_t vertices) : vertices_(vertices) {}

  size_t add_vertex(int surplus) {
    vertices_.push_back({.surplus = surplus});
    return vertices_.size() - 1;
  }

  void connect(size_t from, size_t to) {
    vertices_[from].edges.push_back(edges_.size());
    edges_.push_back({to, INT32_MAX});
    vertices_[to].edges.push_back(edges_.size());
    edges_.push_back({from, 0});
  }

  void cut() {
    for (size_t i = 0; i < vertices_.size(); ++i) {
      if (vertices_[i].surplus > 0 && !vertices_[i].is_reached) push_from(i);
    }
  }

  // After `cut`: whether it is on the source's side, which is as small as it can be.
  bool is_with_source(size_t vertex) const { return vertices_[vertex].is_reached; }

 private:
  struct Vertex {
    int surplus = 0;
    std::vector<size_t> edges;
    bool is_reached = false;
    size_t reached_by = 0;
  };
  // Edge i ^ 1 is the reverse of edge i.
  struct Edge {
    size_t to;
    int room;
  };

  // What a failed search reaches will never lead to the sink, so it stays marked and no search repeats it.
  void push_from(size_t start) {
    std::vector<size_t> reached{start};
    vertices_[start].is_reached = true;
    for (size_t i = 0; i < reached.size(); ++i) {
      if (vertices_[reached[i]].surplus < 0) {
        push_along_path(start, reached[i]);
        for (const size_t vertex : reached) vertices_[vertex].is_reached = false;
        return;
      }
      for (const size_t edge : vertices_[reached[i]].edges) {
        Vertex& next = vertices_[edges_[edge].to];
        if (edges_[edge].room == 0 || next.is_reached) continue;
        next.is_reached = true;
        next.reached_by = edge;
        reached.push_back(edges_[edge].to);
      }
    }
  }

  void push_along_path(size_t start, size_t end) {
    --vertices_[start].surplus;
    ++vertices_[end].surplus;
    for (size_t vertex = end; vertex != start;) {
      const size_t edge = vertices_[vertex].reached_by;
      --edges_[edge].room;
      ++edges_[edge ^ 1U].room;
      vertex = edges_[edge ^ 1U].to;
    }
  }

  std::vector<Vertex> vertices_;
  std::vector<Edge> edges_;
};

// The kernels on the source's side move. Returns whether there are any, which there are only if that saves.
bool expand(Placing& placing, int device) {
  Network network(placing.devices.size());
  const auto is_free = [&](size_t kernel) { return placing.is_free[kernel]; };
  for (const std::vector<size_t>& kernels : placing.tensors) {
    std::map<int, std::vector<size_t>> by_device;
    for (const size_t kernel : kernels) by_device[placing.devices[kernel]].push_back(kernel);
    // A copy is saved if all the tensor's kernels on another device leave it,
    for (const auto& [other, there] : by_device) {
      if (other == device || !std::ranges::all_of(there, is_free)) continue;
      const size_t saving = network.add_vertex(1);
      for (const size_t kernel : there) network.connect(saving, kernel);
    }
    // and one is made if any of them is the first on this one.
    if (by_device.contains(device)) continue;
    const size_t cost = network.add_vertex(-1);
    for (const size_t kernel : kernels) network.connect(kernel, cost);
  }
  network.cut();
  bool has_moved = false;
  for (size_t kernel = 0; kernel < placing.devices.size(); ++kernel) {
    if (!network.is_with_source(kernel)) continue;
    placing.devices[kernel] = device;
    has_moved = true;
  }
  return has_moved;
}

}  // namespace

void make_fewest_copies(Placing& placing) {
  const std::set<int> devices(placing.devices.begin(), placing.devices.end());
  for (bool has_moved = devices.size() > 1; has_moved;) {
    has_moved = false;
    for (const int device : devices) has_moved |= expand(placing, device);
  }
}

}  // namespace tilery::passes
