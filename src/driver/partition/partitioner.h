#pragma once

#include <deque>

#include "driver/partition/implementer.h"
#include "passes/devices.h"

namespace tilery::driver {

// Some nodes, and the back end that could take them.
struct Candidate {
  const graph::Dataflow* flow;                   // of the model's graph, or of a branch or a loop
  external::Area area;                           // with no claims for Tilery's own kernels
  const external::Selected* selected = nullptr;  // null for those
  bool is_default = false;                       // if it is what Tilery's own fusion makes

  const graph::NodeSet& nodes() const { return area.nodes; }
};

// Hands parts of a graph to back ends, between `passes::prepare` and the other passes.
class Partitioner {
 public:
  Partitioner(const CompileOptions& options, const target::System& system, const passes::Devices& devices,
              Linkage linkage);

  bool has_work() const;
  const std::vector<external::Selected>& backends() const { return backends_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // In a measured partition they overlap, and a graph's external ones come first, in order of preference.
  // Otherwise they are the regions that back ends take.
  void find_candidates(graph::Graph& graph, const passes::Pins& pins);
  const std::vector<Candidate>& candidates() const { return candidates_; }

  // These three throw errors that name the back end.
  std::vector<std::string> variants_of(const Candidate& candidate) const;
  uint64_t digest_of(const Choice& choice);
  graph::Emitter emitter_of(const Choice& choice);
  RegionReport report_on(const Choice& choice) const;

  // Rewrites the graph by the options' cover, or else by every candidate. That uses them up.
  PartitionReport apply(Journal& journal);

 private:
  struct Scope {
    graph::Graph& graph;
    graph::Dataflow flow;
  };

  std::vector<external::Area> claims_in(const graph::Dataflow& flow, const passes::Pins& pins);
  void add_candidates(graph::Graph& graph, const passes::Pins& pins);
  void add_native_candidates(const graph::Dataflow& flow, const passes::Pins& pins,
                             std::span<const graph::NodeSet> claims);
  Implementer::Implementation& implement(const Choice& choice);
  Cover cover() const;

  const PartitionOptions& options_;
  const passes::Devices& devices_;
  std::vector<external::Selected> backends_;
  Implementer implementer_;
  std::deque<Scope> scopes_;
  std::vector<Candidate> candidates_;
  std::vector<std::string> warnings_;
};

}  // namespace tilery::driver
