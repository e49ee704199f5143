#include "driver/compile.h"

#include <fmt/format.h>

#include <utility>

#include "driver/compilation.h"
#include "driver/partition/partitioner.h"
#include "driver/peak_kernels.h"
#include "driver/processors.h"
#include "driver/report_plan.h"
#include "driver/tuned_schedules.h"
#include "driver/vta_checks.h"
#include "onnx/import.h"
#include "passes/pipeline.h"
#include "plan/lower.h"
#include "runtime/placement.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/overloaded.h"

namespace tilery::driver {
namespace {

constexpr double kShareOfPasses = 0.05;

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

void assign_roles(std::vector<runtime::TensorInfo>& tensors, const std::vector<Role>& roles) {
  for (size_t i = 0; i < roles.size(); ++i) tensors.at(i).role = roles[i];
}

bool is_on_host(const passes::Group& kernel) { return is_host(kernel.device); }

std::vector<passes::Group> optimize_for(const target::System& system, graph::Graph& graph,
                                        const CompileOptions& options, const Linkage& linkage,
                                        Journal& journal, Report& report) {
  const Processors processors(system, options);
  Partitioner partitioner(options, system, processors.devices(), linkage);
  const passes::Partitioning partition = [&](graph::Graph& prepared, const passes::Pins& pins) {
    partitioner.find_candidates(prepared, pins);
    report.partition = partitioner.apply(journal);
  };
  std::vector<passes::Group> groups =
      passes::optimize(graph, processors.devices(), observer_for(journal), options.ties,
                       partitioner.has_work() ? partition : nullptr);
  if (is_for_vta(system)) require_work_for_vta(groups, processors.refusals());
  if (options.partition.report) report.partition = *options.partition.report;
  report.warnings = concatenated(processors.refusals(), options.partition.warnings);
  if (!options.partition.report) report.warnings = concatenated(report.warnings, partitioner.warnings());
  return groups;
}

}  // namespace

graph::Graph import_model(const ModelSource& model, const CompileOptions& options) {
  const onnx::ImportOptions import = import_options(options);
  return std::visit(
      Overloaded{[&](const std::filesystem::path& path) { return onnx::import_file(path, import); },
                 [&](Bytes bytes) { return onnx::import_bytes({bytes}, import); },
                 [&](const GraphSource& make) { return make(import); }},
      model);
}

Compilation::Compilation(const ModelSource& source, const CompileOptions& options)
    : Compilation(source, options, target::systems_of(options.targets), {}) {}

Compilation::Compilation(const ModelSource& source, CompileOptions options,
                         std::vector<target::System> systems, const Linkage& linkage)
    : options_(std::move(options)), systems_(std::move(systems)) {
  Journal journal(options_, report_);
  journal.phase("import", 0.02, [&] { graph_ = import_model(source, options_); });
  // The host must round as the accelerator does, or results would depend on where a layer runs.
  const bool changes_ties =
      is_for_vta(systems_.front()) && std::exchange(options_.ties, ops::Ties::Up) != ops::Ties::Up;
  journal.phase("count", 0.03, [&] { nominal_.emplace(graph_); });
  // The passes choose algorithms, and those decide the weights. So they run once, for the best variant.
  journal.phase("optimize", kShareOfPasses, [&] {
    groups_ = options_.is_reference
                  ? passes::keep_as_written(graph_, options_.ties)
                  : optimize_for(systems_.front(), graph_, options_, linkage, journal, report_);
  });
  if (changes_ties) warn_of_ties(groups_, report_.warnings);
  const auto differs = [&](const target::System& system) {
    return system.host.variant.needs.architecture != systems_.front().host.variant.needs.architecture;
  };
  if (!report_.partition.regions.empty() && std::ranges::any_of(systems_, differs))
    throw unsupported("with other back ends, all variants must have one architecture");
  if (!any_kernel(groups_, is_on_host)) systems_.front().ask_nothing_of_host();
}

void Compilation::define_kernels(KernelSet& kernels) const {
  HostProgram(graph_, groups_, kernels, *nominal_);
}

// Adds the variant's code and plan, and those of its weights that are not there yet. Returns its signatures.
// The numbers are how much of it is done after each phase, for the progress bar.
std::vector<runtime::Signature> Compilation::add_variant(const target::System& system,
                                                         const KernelPolicy& policy, ArtifactWriter& writer,
                                                         Journal& journal, Report& report) const {
  const target::CpuTarget& target = system.host;
  const bool is_best = report.variants.empty();
  const std::string title = is_best ? "kernels" : fmt::format("kernels-{}", report.variants.size());
  KernelSet kernels(title, system, policy);
  std::optional<HostProgram> program;
  journal.phase("define " + title, 0.02, [&] { program.emplace(graph_, groups_, kernels, *nominal_); });
  kernels.schedule(journal, 0.05);
  kernels.lower(journal, 0.15);
  const native::Binary library = kernels.link(journal, system.gpus.empty() ? 0.6 : 0.2, [&] {
    return compiled_module(compile_peak_kernels(target),
                           {compute_peak(target.hardware).symbol, memory_peak(target.hardware).symbol});
  });
  const std::vector<runtime::GpuCode> gpu_codes = kernels.compile_for_gpus(journal, 0.6);

  // Schedules decide how weights are packed, so these come second.
  Weights weights("weight-" + title, {policy.is_reference, {}, policy.cache});
  program->connect(weights);
  const std::vector<int> weight_indices = weights.write(
      program->weights_read(), [&](Bytes weight) { return writer.add_weight(weight); }, journal, 0.6, 0.98);

  plan::LoweredProgram lowered;
  journal.phase("plan", 1, [&] {
    const plan::Program whole = std::move(*program).finish(weight_indices);
    lowered = plan::lower(whole);
    lowered.notes.compute_peak = compute_peak(target.hardware);
    lowered.notes.memory_peak = memory_peak(target.hardware);
    lowered.notes.gpu_compute_peak = gpu_compute_peak();
    lowered.notes.gpu_memory_peak = gpu_memory_peak();
    writer.add_libraries(kernels.libraries());
    writer.add_variant(target.variant, lowered.plan, library, lowered.notes, gpu_codes);
    report.variants.push_back(target.variant);
    if (!is_best) return;
    report.kernels = report_kernels(kernels, whole);
    report.copies = report_copies(whole);
    report.arena_bytes = lowered.arena_bytes;
  });
  return std::move(lowered.signatures);
}

void Compilation::finish(ArtifactWriter& writer, std::vector<runtime::Signature> signatures) const {
  assign_roles(signatures.front().inputs, graph_.input_roles);
  assign_roles(signatures.front().outputs, graph_.output_roles);
  writer.finish(std::move(signatures), graph_.metadata, recorded_options(options_));
}

Report Compilation::write(File& output, const KernelPolicy& policy) const {
  Report report = report_;
  Journal journal(options_, report);
  ArtifactWriter writer(output, options_.weights_file, options_.weights_limit);
  std::vector<runtime::Signature> signatures;
  const double share = (1 - kShareOfPasses) / static_cast<double>(systems_.size());
  for (const target::System& system : systems_) {
    journal.begin_part(kShareOfPasses + share * static_cast<double>(report.variants.size()), share);
    signatures = add_variant(system, policy, writer, journal, report);
  }
  finish(writer, std::move(signatures));
  report.weight_bytes = writer.weight_bytes();
  return report;
}

Report Compilation::with_records(const std::function<Report(const KernelPolicy&)>& build) const {
  if (options_.db.empty()) return build({options_.is_reference});
  TunedSchedules tuned(options_.db, systems_);
  Report report = build({options_.is_reference, [&](const Kernel& kernel) { return tuned.find(kernel); }});
  // A partition's records are none of a kernel's.
  report.warnings =
      concatenated(report.warnings, tuned.warnings(/*expects_match=*/!options_.partition.report));
  return report;
}

Report compile(const ModelSource& source, const CompileOptions& options, File& output) {
  const Compilation model(source, options);
  return model.with_records([&](const KernelPolicy& policy) { return model.write(output, policy); });
}

std::vector<Error> find_blockers(const std::filesystem::path& model, const CompileOptions& options) {
  return onnx::find_blockers(model, import_options(options));
}

}  // namespace tilery::driver
