#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "runtime/profile/papi.h"

namespace tilery::cli {
namespace {

using namespace runtime;

Report function_report(const Runnable& model, const std::string& function, std::span<const TensorView> inputs,
                       const ProfileOptions& options) {
  return {{model.profile_function(function, inputs, options)},
          {},
          {{"Number of threads", Metric::count(model.threads())}}};
}

std::string formatted(const Report& report, const ProfileCommand& command) {
  if (command.format == "csv") return to_csv(report);
  if (command.format == "json") return to_json(report);
  if (command.format == "trace") return to_trace(report);
  if (command.format == "html") return to_html(report);
  return to_table(report, command.table);
}

}  // namespace

void profile(const ProfileCommand& command) {
  const LoadedModel loaded = load(command.load);
  const Runnable& model = *loaded.model;
  if (command.function) check_function_name(model, *command.function);
  ProfileOptions options = command.profile;
  // The page's main picture is the roofline.
  options.roofline |= command.format == "html";
  std::optional<PapiCollector> counters;
  if (command.counters || !command.events.empty()) {
    options.collectors.push_back(&counters.emplace(split_events(command.events)));
    if (!counters->warning().empty()) std::cerr << "warning: " << counters->warning() << '\n';
  }

  const std::vector<Tensor> inputs =
      command.inputs.empty()
          ? accepted_seeded_inputs(model.signature(), command.dims, [&](auto views) { model.run(views); })
          : read_inputs(model, command.inputs);
  const std::vector<TensorView> views = views_of(inputs);
  std::cout << formatted(command.function ? function_report(model, *command.function, views, options)
                                          : model.profile(views, options),
                         command);
}

}  // namespace tilery::cli
