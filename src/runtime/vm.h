#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/bytecode.h"
#include "runtime/memory_pool.h"
#include "runtime/tensor.h"
#include "runtime/thread_pool.h"

namespace tilery::runtime {

class DeviceSet;
class GpuRunner;
class Stream;

// The caller's side of a run. It gives memory for each output, once its shape is known.
class OutputAllocator {
 public:
  virtual void* allocate(size_t output, std::span<const int64_t> shape) = 0;
  // Where that memory is; null for the host.
  virtual const Device* device_of(size_t /*output*/) const { return nullptr; }
  // Called between the iterations of a loop. It may throw to end the run.
  virtual void poll() {}
  // Sees each tensor that a kernel has just computed. It is called only if it `observes`.
  virtual bool observes() const { return false; }
  virtual void observe(const CallSite&, DType, Bytes) {}

 protected:
  ~OutputAllocator() = default;
};

// A validated function, with what it refers to.
struct Executable {
  const Signature& signature;
  const Function& function;
  std::span<const KernelFunction> kernels;
  std::span<const std::byte* const> weights;
  const DeviceSet* devices = nullptr;  // without them, everything is in the host's global scope
};

// A call of a GPU's kernel.
struct QueuedKernel {
  Stream& stream;
  std::function<void()> launch;
};

// A kernel with its arguments.
struct PendingCall {
  size_t site;
  KernelFunction kernel;
  std::span<void* const> buffers;
  const int64_t* dims;
  const KernelContext* context;
  std::span<const int64_t> registers;
  const QueuedKernel* on_gpu = nullptr;  // in place of `kernel`, `dims` and `context`

  // Kernels do not write what they read, so a call can be made again. On a GPU it is only queued, and a
  // failed check shows later.
  int32_t make() const {
    if (!on_gpu) return kernel(buffers.data(), dims, context);
    on_gpu->launch();
    return 0;
  }
};

// A run's copies between devices.
struct Traffic {
  int64_t copies = 0;
  int64_t bytes = 0;
  double seconds = 0;  // measured only while there is a CallHook
};

// Makes each call in the VM's place, and returns its status.
using CallHook = std::function<int32_t(const PendingCall&)>;

// Interprets one function, for one caller at a time. It keeps its memory between runs, so a run allocates
// only if it is the largest so far.
class Vm {
 public:
  Vm(const Executable& executable, ThreadPool& threads);
  Vm(const Vm&) = delete;
  Vm& operator=(const Vm&) = delete;
  ~Vm();

  // Every device has finished when this returns or throws.
  void run(std::span<const TensorView> inputs, OutputAllocator& outputs);
  void set_call_hook(CallHook hook) { hook_ = std::move(hook); }
  // Of the last run.
  Traffic traffic() const;

 private:
  void check_input(std::span<const TensorView> inputs, size_t index);
  void run_with_gpus(std::span<const TensorView> inputs, OutputAllocator& outputs);
  void execute(const Instruction& instruction, std::span<const TensorView> inputs, OutputAllocator& outputs);
  void call(const Instruction& instruction, OutputAllocator& outputs);
  // The values of these registers, until the next use.
  std::span<const int64_t> values_of(std::span<const int64_t> registers);

  Executable executable_;
  ParallelContext context_;
  CallHook hook_;
  size_t next_ = 0;  // the position of the next instruction
  std::vector<int64_t> registers_;
  std::vector<void*> buffers_;
  std::vector<MemoryPool> pools_;
  std::vector<MemoryPool> input_copies_;
  std::vector<void*> arguments_;
  std::vector<int64_t> values_;
  std::unique_ptr<GpuRunner> gpus_;  // null if the plan has none
};

}  // namespace tilery::runtime
