#include "driver/partition/partitioner.h"

#include <set>

#include "backend/external/merging.h"
#include "driver/partition/native_regions.h"
#include "ops/boundary.h"
#include "runtime/placement.h"
#include "support/lists.h"

namespace tilery::driver {
namespace {

using external::Area;
using graph::NodeSet;
using Mode = PartitionOptions::Mode;

std::vector<NodeSet> nodes_of(const std::vector<Area>& areas) {
  std::vector<NodeSet> sets;
  for (const Area& area : areas) sets.push_back(area.nodes);
  return sets;
}

// So that its kernels are those that were measured.
graph::Emitter kept_apart(const Candidate& native) {
  graph::Emitter copy = copier_of(*native.flow, native.nodes());
  if (has(native.flow->readers_of(native.nodes().back()), graph::Dataflow::kCaller)) return copy;
  return [copy](graph::Builder& g, const graph::Values& inputs) {
    graph::Values outputs = copy(g, inputs);
    for (graph::Value& output : outputs) output = g.add(ops::Boundary{}, {output});
    return outputs;
  };
}

}  // namespace

Mode parse_partition(std::string_view name) {
  if (name != "prefer-external" && name != "measured")
    throw invalid_input("a partition is 'prefer-external' or 'measured', not '{}'", name);
  return name == "measured" ? Mode::Measured : Mode::PreferExternal;
}

Partitioner::Partitioner(const CompileOptions& options, const target::System& system,
                         const passes::Devices& devices, Linkage linkage)
    : options_(options.partition),
      devices_(devices),
      implementer_(system, std::move(linkage), options_.objects) {
  if (options_.mode != Mode::Native)
    backends_ = external::select_backends(options.targets, system, options_.backends);
}

bool Partitioner::has_work() const { return options_.mode == Mode::Measured || !backends_.empty(); }

std::vector<Area> Partitioner::claims_in(const graph::Dataflow& flow, const passes::Pins& pins) {
  const auto on_error = [&](const Error& error) {
    if (options_.mode != Mode::Measured) throw error;
    warnings_.emplace_back(error.what());
  };
  std::vector<Area> all;
  for (const external::Selected& selected : backends_) {
    const std::vector<Area> claims = external::find_claims(
        flow, selected.backend, [&](const graph::Node& node) { return !pins.of(node); }, on_error);
    if (options_.mode == Mode::Measured && selected.backend.merges)
      all = concatenated(std::move(all), small_unions(flow, claims));
    all = concatenated(std::move(all), claims);
  }
  return all;
}

void Partitioner::find_candidates(graph::Graph& graph, const passes::Pins& pins) {
  add_candidates(graph, pins);
  for (const external::Selected& selected : backends_) {
    if (std::ranges::count(candidates_, &selected, &Candidate::selected) == 0)
      warnings_.push_back(
          fmt::format("the back end '{}' takes no node of this model", selected.backend.name));
  }
}

void Partitioner::add_candidates(graph::Graph& graph, const passes::Pins& pins) {
  for (const auto& node : graph.nodes) {
    for (graph::Graph& region : node->regions) add_candidates(region, pins);
  }
  const graph::Dataflow& flow = scopes_.emplace_back(Scope{graph, graph::Dataflow(graph)}).flow;
  std::vector<Area> areas = claims_in(flow, pins);
  const std::vector<NodeSet> claims = nodes_of(areas);
  if (options_.mode != Mode::Measured) {
    std::vector<Area> kept;
    for (const size_t i : external::first_come(claims)) kept.push_back(areas[i]);
    areas = merge(flow, std::move(kept));
  }
  for (Area& area : areas) {
    const auto selected =
        std::ranges::find(backends_, area.backend, [](const auto& each) { return &each.backend; });
    candidates_.push_back({&flow, std::move(area), &*selected});
  }
  if (options_.mode == Mode::Measured) add_native_candidates(flow, pins, claims);
}

void Partitioner::add_native_candidates(const graph::Dataflow& flow, const passes::Pins& pins,
                                        std::span<const NodeSet> claims) {
  const NativeRegions native = native_regions(flow, devices_, pins, claims);
  std::set<NodeSet> known;
  for (const NodeSet& nodes : concatenated(native.by_default, native.others)) {
    const bool is_default = known.size() < native.by_default.size();
    if (known.insert(nodes).second) candidates_.push_back({&flow, {.nodes = nodes}, nullptr, is_default});
  }
}

std::vector<std::string> Partitioner::variants_of(const Candidate& candidate) const {
  if (!candidate.selected || !candidate.selected->backend.variants) return {""};
  api::backends::Region region = describe(*candidate.flow, candidate.area).region;
  region.target = candidate.selected->target;
  try {
    std::vector<std::string> variants = candidate.selected->backend.variants(region);
    if (variants.empty()) throw invalid_input("it names no variant");
    return variants;
  } catch (const Error& error) {
    throw error.within(place_of(*candidate.flow, candidate.area));
  }
}

Implementer::Implementation& Partitioner::implement(const Choice& choice) {
  const Candidate& candidate = candidates_.at(choice.candidate);
  return implementer_.implement(*candidate.flow, candidate.area, *candidate.selected, choice.variant);
}

uint64_t Partitioner::digest_of(const Choice& choice) { return implement(choice).digest(); }

graph::Emitter Partitioner::emitter_of(const Choice& choice) {
  const Candidate& candidate = candidates_.at(choice.candidate);
  if (!candidate.selected) return kept_apart(candidate);
  Implementer::Implementation& implementation = implement(choice);
  implementer_.compile(implementation);
  return implementer_.emitter(implementation, *candidate.flow, candidate.area);
}

RegionReport Partitioner::report_on(const Choice& choice) const {
  const Candidate& candidate = candidates_.at(choice.candidate);
  RegionReport report{candidate.selected ? candidate.selected->backend.name : "native",
                      choice.variant,
                      {},
                      external::sources_of(*candidate.flow, candidate.nodes())};
  for (const int node : candidate.nodes())
    report.operators.emplace_back(candidate.flow->node(node).op.name());
  return report;
}

Cover Partitioner::cover() const {
  if (options_.cover) {
    if (std::ranges::any_of(*options_.cover,
                            [&](const Choice& c) { return c.candidate >= std::ssize(candidates_); }))
      throw invalid_input("a back end matches other nodes than when they were measured");
    return *options_.cover;
  }
  TILERY_ASSERT(options_.mode == Mode::PreferExternal);
  Cover all;
  for (const Candidate& candidate : candidates_)
    all.push_back({std::ssize(all), variants_of(candidate).front()});
  return all;
}

PartitionReport Partitioner::apply(Journal& journal) {
  const Cover chosen = cover();
  PartitionReport report;
  std::vector<Implementer::Implementation*> distinct;
  for (const Choice& choice : chosen) {
    report.regions.push_back(report_on(choice));
    if (candidates_[choice.candidate].selected) add_once(distinct, &implement(choice));
  }
  journal.in_parallel(distinct.size(), [&](size_t i) { implementer_.compile(*distinct[i]); });

  std::map<const graph::Dataflow*, std::vector<graph::Replacement>> replacements;
  for (const Choice& choice : chosen) {
    const Candidate& candidate = candidates_[choice.candidate];
    replacements[candidate.flow].push_back({candidate.nodes(), emitter_of(choice)});
  }
  for (Scope& scope : scopes_) replace(scope.graph, replacements[&scope.flow]);
  candidates_.clear();
  return report;
}

}  // namespace tilery::driver
