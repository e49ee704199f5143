#pragma once

#include "driver/code_cache.h"
#include "driver/partition/partitioner.h"
#include "driver/processors.h"
#include "expr/traverse.h"
#include "runtime/artifact.h"
#include "tune/bench.h"

namespace tilery::tune {

// A model's candidate regions, each ready to be compiled alone. A job has one cover or none, and that is
// compared with Tilery's own kernels.
class RegionBench final : public Bench {
 public:
  RegionBench(driver::ModelSource source, driver::CompileOptions options);

  static Job job_for_region(int64_t candidate, const std::optional<std::string>& variant);
  static Job job_for_model(const driver::Cover& cover);

  const driver::CompileOptions& options() const { return options_; }
  const std::vector<target::System>& systems() const { return systems_; }
  driver::Partitioner& partitioner() const { return *partitioner_; }

  // Equal for candidates with equal computations, if they are measured alike.
  std::string key_of(const driver::Candidate& candidate, const Setup& setup) const;
  // Of the tensors that enter and leave it when the model runs.
  std::vector<int64_t> border_bytes(const driver::Candidate& candidate, const Setup& setup) const;
  // The setup's, and typical ones for the other dimensions.
  std::map<std::string, int64_t> sizes_in(const Setup& setup) const;

  std::vector<File> build(const Job& job, const Poll& poll) const override;
  Outcome measure(const Job& job, std::span<const File> artifacts, const Setup& setup,
                  const Poll& poll) const override;

 private:
  std::vector<int64_t> shape_at(const graph::Shape& shape, const Setup& setup) const;
  File compile(const driver::ModelSource& source, const driver::Cover& cover, const Poll& poll) const;
  File compile_alone(const driver::Candidate& candidate, const graph::Emitter& emit, const Poll& poll) const;

  driver::ModelSource source_;
  driver::CompileOptions options_;
  std::vector<target::System> systems_;
  driver::Processors processors_;
  graph::Graph graph_;
  std::unique_ptr<driver::Partitioner> partitioner_;
  mutable driver::CodeCache cache_;
};

}  // namespace tilery::tune
