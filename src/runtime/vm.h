#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/bytecode.h"
#include "runtime/memory_pool.h"
#include "runtime/tensor.h"
#include "runtime/thread_pool.h"

namespace tilery::runtime {

// The caller's side of a run. It gives memory for each output, once its shape is known.
class OutputAllocator {
 public:
  virtual void* allocate(size_t output, std::span<const int64_t> shape) = 0;
  // Called between the iterations of a loop. It may throw to end the run.
  virtual void poll() {}
  // Sees each tensor that a kernel has just computed. Another machine sends them only if it `observes`.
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
};

// A kernel with its arguments.
struct PendingCall {
  size_t site;
  KernelFunction kernel;
  std::span<void* const> buffers;
  const int64_t* dims;
  const KernelContext* context;
  std::span<const int64_t> registers;

  // Kernels do not write what they read, so a call can be made again.
  int32_t make() const { return kernel(buffers.data(), dims, context); }
};

// Makes each call in the VM's place, and returns its status.
using CallHook = std::function<int32_t(const PendingCall&)>;

// Interprets one function, for one caller at a time. It keeps its memory between runs, so a run allocates
// only if it is the largest so far.
class Vm {
 public:
  Vm(const Executable& executable, ThreadPool& threads);

  void run(std::span<const TensorView> inputs, OutputAllocator& outputs);
  void set_call_hook(CallHook hook) { hook_ = std::move(hook); }

 private:
  void check_input(std::span<const TensorView> inputs, size_t index);
  void* plain_elements(const TensorView& input, size_t index);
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
};

}  // namespace tilery::runtime
