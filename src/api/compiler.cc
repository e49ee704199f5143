#include "tilery/compiler.hpp"

#include "api/graph_state.h"
#include "runtime/rpc/handshake.h"
#include "tune/measure.h"
#include "tune/partition/partition.h"
#include "tune/tuner.h"

namespace tilery::api {
namespace {

driver::CompileOptions to_driver(const CompileOptions& options,
                                 const std::function<std::string()>& default_target) {
  driver::CompileOptions made{options.targets, options.shapes, {}, options.output_names};
  if (made.targets.empty()) made.targets = {default_target()};
  for (const auto& [name, range] : options.dims) made.dims[name] = {range.first, range.second};
  made.winograd = options.winograd;
  made.db = options.db;
  made.pins = options.pins;
  made.ties = driver::parse_ties(options.ties);
  for (const backends::Backend& backend : options.backends)
    made.partition.backends.push_back(with_internal_errors(backend));
  return made;
}

tune::Setup setup_of(const CompileOptions& options) {
  tune::Setup setup{.threads = options.threads, .sizes = options.at};
  if (!options.remote.empty()) {
    setup.remote = options.remote;
    setup.connection.key = runtime::rpc::find_key("");
  }
  return setup;
}

}  // namespace

void Artifact::save(const std::string& path) const {
  guarded([&] { write_file(path, bytes); });
}

Artifact compile(const Graph& graph, const CompileOptions& options) {
  return guarded([&] {
    File output = File::in_memory("tilery-artifact");
    const tune::Setup setup = setup_of(options);
    driver::CompileOptions chosen = to_driver(options, [&] { return target_of(setup); });
    chosen.partition.mode = driver::parse_partition(options.partition);
    chosen.partition = choose_partition(graph.state()->make, chosen, setup);
    const driver::Report report = driver::compile(graph.state()->make, chosen, output);
    return Artifact{output.contents(), to_json(report)};
  });
}

TuningResult tune(const Graph& graph, const CompileOptions& options, const TuneOptions& tuning) {
  return guarded([&] {
    const double start = runtime::wall_clock().now();
    const tune::Setup setup = setup_of(options);
    const tune::Workbench bench(graph.state()->make, to_driver(options, [&] { return target_of(setup); }));
    check_sizes(bench.by_default()->manifest().entries.front(), setup);

    tune::SearchOptions search{options.db,    tuning.budget,      runtime::wall_clock().now() - start,
                               tuning.trials, tuning.first_valid, tune::parse_search(tuning.search),
                               tuning.seed,   tuning.timeout};
    if (tuning.on_message)
      search.on_message = [&](std::string_view message) { tuning.on_message(std::string(message)); };
    tune::LocalMeasurer measurer(bench, setup);
    const tune::Summary summary = tune::tune(bench, measurer, search);
    return TuningResult{summary.speedup, to_json(summary), to_svg(summary)};
  });
}

}  // namespace tilery::api
