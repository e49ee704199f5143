#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/artifact.h"
#include "runtime/late_weights.h"
#include "runtime/profile/report.h"
#include "runtime/tensor.h"
#include "runtime/timing.h"
#include "runtime/vm.h"

namespace tilery::runtime {

class Executor;
class Gpu;
struct BenchmarkOptions;
struct ProfileOptions;

struct LoadOptions {
  int threads = 0;   // 0 shares the process's pool; any other number makes one for this model
  bool spin = true;  // see ThreadPool; without it, the model has its own pool
  bool verify_weights = false;
  WeightSource weights;          // for an artifact that left some out
  std::string device;            // empty for the artifact's own; "cuda:1" moves its default device there
  std::string variant;           // a name or a number; empty for the best that the CPU can run
  std::vector<const Gpu*> gpus;  // these stand in for the drivers' of the same kind and index
};

// Throws unless kernels can write an output of that shape to `given`.
void check_output_memory(const TensorInfo& output, std::span<const int64_t> shape, const TensorView& given,
                         std::span<const TensorView> inputs, std::span<const TensorView> other_outputs);

// An artifact's first entry, ready to run in this process or on another machine. Any number of threads may
// use it at once. Inputs and outputs are in the signature's order.
class Runnable {
 public:
  Runnable(const Runnable&) = delete;
  Runnable& operator=(const Runnable&) = delete;
  virtual ~Runnable() = default;

  const Artifact& artifact() const { return *artifact_; }
  const Manifest& manifest() const { return artifact_->manifest(); }
  const Signature& signature() const { return manifest().entries.front(); }
  size_t variant() const { return variant_; }
  const std::string& variant_name() const { return manifest().variants[variant_].name; }

  // For inputs given by name: where in `names` each of the model's inputs is. Every name must be used once.
  std::vector<size_t> match_inputs(std::span<const std::string_view> names) const;

  // Sees each tensor that a kernel has just computed.
  using Observer = std::function<void(const CallSite&, DType, Bytes)>;
  // The outputs are in the host's memory. `poll` is called between the iterations of a loop, and may throw to
  // end the run.
  std::vector<Tensor> run(std::span<const TensorView> inputs, const std::function<void()>& poll = {},
                          const Observer& observer = {}) const;
  // The outputs must be plain, have the right shapes, and overlap neither each other nor an input.
  void run_into(std::span<const TensorView> inputs, std::span<const TensorView> outputs) const;
  virtual void run_with(std::span<const TensorView> inputs, OutputAllocator& outputs) const = 0;

  // Where the caller's tensors belong.
  virtual const Device& device() const = 0;

  // The rest describe, and are measured on, the machine that runs the kernels.
  virtual std::string device_name() const = 0;
  virtual int threads() const = 0;
  virtual std::optional<uint64_t> peak_memory() const = 0;
  // Times runs on the inputs of an executor of this model. Its inputs and bindings stay as they are.
  virtual Timings benchmark(Executor& executor, const BenchmarkOptions& options) const = 0;
  // See runtime/profile/profiler.h.
  virtual Report profile(std::span<const TensorView> inputs, const ProfileOptions& options) const = 0;
  virtual Metrics profile_function(std::string_view function, std::span<const TensorView> inputs,
                                   const ProfileOptions& options) const = 0;

 protected:
  Runnable(std::shared_ptr<const Artifact> artifact, std::string_view variant, const InstructionSet& offered)
      : artifact_(std::move(artifact)), variant_(artifact_->choose_variant(variant, offered)) {}

 private:
  std::shared_ptr<const Artifact> artifact_;
  size_t variant_;
};

}  // namespace tilery::runtime
