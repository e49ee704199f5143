#pragma once

#include "driver/compilation.h"
#include "runtime/artifact.h"
#include "tune/bench.h"

namespace tilery::tune {

// One model, compiled with its default schedules and ready to be compiled with others.
class Workbench final : public Bench {
 public:
  Workbench(const driver::ModelSource& source, driver::CompileOptions options);

  const std::string& target_spelling() const { return target_spelling_; }
  const std::vector<target::System>& systems() const { return model_->systems(); }
  const std::deque<driver::Kernel>& kernels() const { return kernels_->kernels(); }
  const std::shared_ptr<const runtime::Artifact>& by_default() const { return by_default_; }

  // The artifact of one variant. A child process builds it, so a crash or a hang is only an error.
  File build_variant(const std::vector<Assignment>& variant, const Poll& poll) const;
  std::vector<File> build(const Job& job, const Poll& poll) const override;
  Outcome measure(const Job& job, std::span<const File> artifacts, const Setup& setup,
                  const Poll& poll) const override;

 private:
  void write(const std::vector<Assignment>& variant, File& artifact) const;

  std::string target_spelling_;
  std::optional<driver::Compilation> model_;
  std::optional<driver::KernelSet> kernels_;
  mutable driver::CodeCache cache_;  // only a child's copy changes
  std::shared_ptr<const runtime::Artifact> by_default_;
  double seconds_to_build_ = 0;
};

}  // namespace tilery::tune
