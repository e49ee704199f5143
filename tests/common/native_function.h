#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "common/targets.h"
#include "common/tensors.h"
#include "llvm/compile.h"
#include "llvm/link.h"
#include "loop/lower/lower.h"
#include "runtime/kernel_library.h"
#include "runtime/thread_pool.h"
#include "support/error.h"

namespace tilery::test {

// Memory that ends at an unmapped page, so that reading or writing past it stops the test.
class GuardedMemory {
 public:
  explicit GuardedMemory(size_t size) : size_(size) {
    const auto page = static_cast<size_t>(getpagesize());
    mapped_ = (size + page - 1) / page * page + page;
    base_ = static_cast<std::byte*>(
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(base_ + mapped_ - page, page, PROT_NONE);
    data_ = base_ + mapped_ - page - size;
    std::memset(data_, 0xFF, size);  // NaN, so that a read of what was never written shows
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(base_, mapped_); }

  std::span<std::byte> bytes() const { return {data_, size_}; }

 private:
  size_t size_;
  size_t mapped_;
  std::byte* base_;
  std::byte* data_;
};

// A function compiled for this machine and loaded.
class NativeFunction {
 public:
  explicit NativeFunction(const loop::Function& function, const native::Cpu& cpu = cpu_named("cpu").cpu)
      : lowered_(loop::lower(function)),
        library_(native::link_shared_library(
            std::vector<native::Binary>{native::compile(lowered_.function, cpu)}, cpu)) {}

  // A non-zero status is an InvalidInput error with that number.
  Tensors operator()(const Tensors& inputs, std::span<const int64_t> dims = {}) const {
    const loop::Function& function = lowered_.function;
    std::deque<GuardedMemory> buffers;
    for (const Tensor& input : inputs)
      std::ranges::copy(input, buffers.emplace_back(input.size()).bytes().begin());
    for (const expr::Buffer& output : function.outputs)
      buffers.emplace_back(evaluate(size_in_bytes(output), function, dims));
    std::vector<void*> pointers;
    pointers.reserve(buffers.size());
    for (const GuardedMemory& buffer : buffers) pointers.push_back(buffer.bytes().data());

    static runtime::ThreadPool pool(3, false);
    runtime::ParallelContext context(pool);
    const int32_t status = library_.find(function.name)(
        pointers.data(), dims.data(), context.with_scratch(evaluate(lowered_.scratch_bytes, function, dims)));
    if (status != 0) throw invalid_input("{}", status);
    Tensors outputs;
    for (size_t i = inputs.size(); i + lowered_.workspaces < buffers.size(); ++i)
      outputs.emplace_back(buffers[i].bytes().begin(), buffers[i].bytes().end());
    return outputs;
  }

 private:
  loop::Lowered lowered_;
  runtime::KernelLibrary library_;
};

}  // namespace tilery::test
