#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/artifact.h"
#include "runtime/kernel_library.h"
#include "runtime/late_weights.h"
#include "runtime/tensor.h"
#include "runtime/vm.h"

namespace tilery::runtime {

struct LoadOptions {
  int threads = 0;   // 0 shares the process's pool; any other number makes one for this model
  bool spin = true;  // see ThreadPool; without it, the model has its own pool
  bool verify_weights = false;
  WeightSource weights;  // for an artifact that left some out
  std::string device;    // empty for the artifact's own
};

// Throws unless kernels can write an output of that shape to `given`.
void check_output_memory(const TensorInfo& output, std::span<const int64_t> shape, const TensorView& given,
                         std::span<const TensorView> inputs, std::span<const TensorView> other_outputs);

// An artifact's first entry, ready to run. Any number of threads may run it at once.
class Model {
 public:
  explicit Model(std::shared_ptr<const Artifact> artifact, const LoadOptions& options = {});
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  const Artifact& artifact() const { return *artifact_; }
  size_t variant() const { return variant_; }
  Executable executable() const;
  const Manifest& manifest() const { return artifact_->manifest(); }
  const Signature& signature() const { return manifest().entries.front(); }
  int threads() const { return threads_->threads(); }
  ThreadPool& thread_pool() const { return *threads_; }
  const Device& device() const { return device_; }

  // For inputs given by name: where in `names` each of the model's inputs is. Every name must be used once.
  std::vector<size_t> match_inputs(std::span<const std::string_view> names) const;

  // Inputs and outputs are in the signature's order.
  // `poll` is called between the iterations of a loop, and may throw to end the run.
  std::vector<Tensor> run(std::span<const TensorView> inputs, const std::function<void()>& poll = {}) const;
  // The outputs must be plain, have the right shapes, and overlap neither each other nor an input.
  void run_into(std::span<const TensorView> inputs, std::span<const TensorView> outputs) const;
  void run(std::span<const TensorView> inputs, OutputAllocator& outputs) const;

 private:
  void map_weights();
  std::unique_ptr<Vm> take_vm() const;
  void put_back(std::unique_ptr<Vm> vm) const;

  std::shared_ptr<const Artifact> artifact_;
  size_t variant_;
  const Device& device_;
  std::shared_ptr<ThreadPool> threads_;
  LateWeights late_weights_;
  KernelLibrary library_;
  std::vector<KernelFunction> kernels_;
  std::vector<const std::byte*> weights_;
  // Not behind a mutex, which a fork could leave locked for ever.
  mutable std::array<std::atomic<Vm*>, 256> idle_vms_{};
};

}  // namespace tilery::runtime
