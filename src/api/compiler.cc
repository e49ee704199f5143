#include "tilery/compiler.hpp"

#include "api/graph_state.h"
#include "runtime/rpc/handshake.h"
#include "tune/measure.h"
#include "tune/tuner.h"

namespace tilery::api {
namespace {

driver::CompileOptions to_driver(const CompileOptions& options,
                                 const std::function<std::string()>& default_target) {
  driver::CompileOptions made{options.targets, options.shapes};
  if (made.targets.empty()) made.targets = {default_target()};
  for (const auto& [name, range] : options.dims) made.dims[name] = {range.first, range.second};
  made.winograd = options.winograd;
  made.database = options.db;
  made.pins = options.pins;
  return made;
}

}  // namespace

void Artifact::save(const std::string& path) const {
  guarded([&] { write_file(path, bytes); });
}

Artifact compile(const Graph& graph, const CompileOptions& options) {
  return guarded([&] {
    File output = File::in_memory("tilery-artifact");
    const driver::Report report =
        driver::compile(graph.state()->make, to_driver(options, [] { return "cpu"; }), output);
    return Artifact{output.contents(), to_json(report)};
  });
}

TuningResult tune(const Graph& graph, const CompileOptions& options, const TuneOptions& tuning) {
  return guarded([&] {
    const double start = runtime::wall_clock().now();
    tune::Setup setup{.threads = tuning.threads, .sizes = tuning.at};
    if (!tuning.remote.empty()) {
      setup.remote = tuning.remote;
      setup.connection.key = runtime::rpc::find_key("");
    }
    const tune::Workbench bench(graph.state()->make, to_driver(options, [&] { return target_of(setup); }));
    check_sizes(bench.by_default()->manifest().entries.front(), setup);

    tune::SearchOptions search{options.db, tuning.budget_seconds, runtime::wall_clock().now() - start};
    if (tuning.trials != 0) search.trials = tuning.trials;
    search.stops_at_first_valid = tuning.first_valid;
    if (tuning.on_message)
      search.on_message = [&](std::string_view message) { tuning.on_message(std::string(message)); };
    tune::LocalMeasurer measurer(bench, setup);
    const tune::Summary summary = tune::tune(bench, measurer, search);
    return TuningResult{summary.speedup, to_json(summary), to_svg(summary)};
  });
}

}  // namespace tilery::api
