#pragma once

#include "driver/artifact_writer.h"
#include "driver/host_program.h"
#include "runtime/manifest.h"

namespace tilery::driver {

struct Linkage;
struct StandaloneModel;
struct StandaloneRequest;

graph::Graph import_model(const ModelSource& model, const CompileOptions& options);

// A model after the graph passes. It can be written any number of times, with other schedules each time.
class Compilation {
 public:
  Compilation(const ModelSource& source, const CompileOptions& options);
  Compilation(const ModelSource& source, CompileOptions options, std::vector<target::System> systems,
              const Linkage& linkage);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;

  const std::vector<target::System>& systems() const { return systems_; }

  // Adds the model's kernels to a set, under the names that they have in an artifact.
  void define_kernels(KernelSet& kernels) const;
  // Into an empty file.
  Report write(File& output, const KernelPolicy& policy) const;
  // Ahead of time, for the one system. See driver/standalone.cc.
  Report stand_alone(const StandaloneRequest& request, KernelPolicy policy, StandaloneModel& model) const;
  // Gives `build` the policy that the options ask for, and adds the warnings about their records.
  Report with_records(const std::function<Report(const KernelPolicy&)>& build) const;

 private:
  std::vector<runtime::Signature> add_variant(const target::System& system, const KernelPolicy& policy,
                                              ArtifactWriter& writer, Journal& journal, Report& report) const;

  void finish(ArtifactWriter& writer, std::vector<runtime::Signature> signatures) const;

  CompileOptions options_;
  std::vector<target::System> systems_;  // one for each variant
  Report report_;                        // of the graph passes
  graph::Graph graph_;
  std::vector<passes::Group> groups_;
  std::optional<NominalCounts> nominal_;
};

}  // namespace tilery::driver
