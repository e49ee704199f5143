#pragma once

#include "driver/host_program.h"
#include "runtime/manifest.h"

namespace tilery::driver {

// A model after the graph passes. It can be written any number of times, with other schedules each time.
class Compilation {
 public:
  Compilation(const ModelSource& source, CompileOptions options);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;

  const std::vector<target::System>& systems() const { return systems_; }

  // Adds the model's kernels to a set, under the names that they have in an artifact.
  void define_kernels(KernelSet& kernels) const;
  // Into an empty file.
  Report write(File& output, const KernelPolicy& policy) const;

 private:
  std::vector<runtime::Signature> add_variant(const target::System& system, const KernelPolicy& policy,
                                              ArtifactWriter& writer, Journal& journal, Report& report) const;

  CompileOptions options_;
  std::vector<target::System> systems_;  // one for each variant
  Report report_;                        // of the graph passes
  graph::Graph graph_;
  std::vector<passes::Group> groups_;
  std::optional<NominalCounts> nominal_;
};

}  // namespace tilery::driver
