#include "driver/compile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cpu/backend.h"
#include "driver/host_program.h"
#include "driver/peak_kernels.h"
#include "onnx/import.h"
#include "passes/pipeline.h"
#include "plan/lower.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace tilery::driver {
namespace {

onnx::ImportOptions import_options(const CompileOptions& options) {
  onnx::ImportOptions import{options.shapes, {}, options.output_names};
  for (const auto& [name, range] : options.dims) import.dims[name] = {range.min, range.max};
  return import;
}

graph::Graph import_model(const ModelSource& model, const CompileOptions& options) {
  const onnx::ImportOptions import = import_options(options);
  return std::visit(
      Overloaded{[&](const std::filesystem::path& path) { return onnx::import_file(path, import); },
                 [&](Bytes bytes) { return onnx::import_bytes({bytes}, import); }},
      model);
}

passes::Observer observer_for(Journal& journal) {
  passes::Observer observer{
      [&](std::string_view pass, double seconds) { journal.record_time(pass, seconds); }};
  if (journal.dumps()) {
    observer.on_dump = [&journal, number = 0](std::string_view pass, const std::string& text) mutable {
      journal.dump(fmt::format("graph/{:02}-{}.txt", number++, pass), text);
    };
  }
  return observer;
}

// Only those that shape the artifact, so that equal inputs give equal bytes.
runtime::Properties recorded_options(const CompileOptions& options) {
  runtime::Properties recorded{{"target", options.target}};
  for (const auto& [name, shape] : options.shapes)
    recorded.emplace_back("shape " + name, fmt::format("{}", fmt::join(shape, ",")));
  for (const auto& [name, range] : options.dims) {
    recorded.emplace_back("dim " + name, range.min == range.max
                                             ? fmt::format("{}", range.min)
                                             : fmt::format("{}..{}", range.min, range.max));
  }
  if (!options.winograd) recorded.emplace_back("winograd", "off");
  if (!options.output_names.empty())
    recorded.emplace_back("output-names", fmt::format("{}", fmt::join(options.output_names, ",")));
  return recorded;
}

void assign_roles(std::vector<runtime::TensorInfo>& tensors, const std::vector<Role>& roles) {
  for (size_t i = 0; i < roles.size(); ++i) tensors.at(i).role = roles[i];
}

std::vector<KernelReport> report_kernels(const KernelSet& kernels, const plan::Entry& entry) {
  std::vector<KernelReport> reports;
  std::unordered_map<std::string, size_t> positions;
  for (const Kernel& kernel : kernels.kernels()) {
    positions[kernel.reference.name] = reports.size();
    KernelReport& report =
        reports.emplace_back(KernelReport{kernel.reference.name, {}, std::string(cpu::Backend::kName)});
    for (const loop::Step& step : kernel.schedule->trace()) report.schedule.push_back(loop::to_string(step));
  }
  for_each_call(entry.scope, [&](const plan::KernelCall& call) {
    KernelReport& report = reports[positions.at(call.symbol)];
    report.nodes.insert(report.nodes.end(), call.nodes.begin(), call.nodes.end());
    ++report.calls;
  });
  return reports;
}

}  // namespace

std::vector<Error> find_blockers(const std::filesystem::path& model, const CompileOptions& options) {
  return onnx::find_blockers(model, import_options(options));
}

// The numbers are how much of the whole is done after each phase, for the progress bar.
Report compile(const ModelSource& model, const CompileOptions& options, File& output) {
  const target::Target target = target::parse(options.target);
  Report report{describe(target), target.cpu.features};
  Journal journal(options, report);

  graph::Graph graph;
  std::vector<passes::Group> groups;
  journal.phase("import", 0.02, [&] { graph = import_model(model, options); });
  std::optional<NominalCounts> nominal;
  journal.phase("count", 0.03, [&] { nominal.emplace(graph); });
  journal.phase("optimize", 0.05, [&] {
    groups = options.is_reference ? passes::keep_as_written(graph)
                                  : passes::optimize(graph, cpu::Backend(target.hardware, options.winograd),
                                                     observer_for(journal));
  });

  KernelSet kernels("kernels", target, options.is_reference);
  std::optional<HostProgram> program;
  journal.phase("define kernels", 0.07, [&] { program.emplace(graph, groups, kernels, *nominal); });
  kernels.schedule(journal, 0.1);
  const native::Binary library =
      kernels.compile(journal, 0.1, 0.6, [&] { return compile_peak_kernels(target); });

  // Schedules decide how weights are packed, so these come second. They are derived on this machine.
  ArtifactWriter writer(output, options.weights_file, options.weights_limit);
  Weights weights(target::host(), options.is_reference);
  program->connect(weights);
  const std::vector<int> weight_indices = weights.write(program->weights_read(), writer, journal, 0.6, 0.98);

  journal.phase("plan", 1, [&] {
    const plan::Program whole{{std::move(*program).finish(weight_indices)}};
    plan::LoweredProgram lowered = plan::lower(whole);
    assign_roles(lowered.signatures.front().inputs, graph.input_roles);
    assign_roles(lowered.signatures.front().outputs, graph.output_roles);
    lowered.notes.compute_peak = compute_peak(target.hardware);
    lowered.notes.memory_peak = memory_peak(target.hardware);
    writer.add_variant({report.target, target.architecture, target.cpu.features}, lowered.plan, library,
                       lowered.notes);
    writer.finish(std::move(lowered.signatures), graph.metadata, recorded_options(options));
    report.kernels = report_kernels(kernels, whole.entries.front());
    report.arena_bytes = lowered.arena_bytes;
    report.weight_bytes = writer.weight_bytes();
  });
  return report;
}

}  // namespace tilery::driver
