#pragma once

#include <atomic>
#include <memory>

#include "runtime/memory_pool.h"
#include "support/kernel_abi.h"

namespace tilery::runtime {

// Threads for kernels' parallel loops. The caller counts as one of them. The pool serves one loop at a time;
// a caller that finds it busy runs its loop alone, which wastes no core. It works on in a forked child.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  // With `spin`, idle workers stay awake for a moment, so that the next loop starts at once.
  explicit ThreadPool(int threads, bool spin = true);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  bool spins() const { return spin_; }

  // The process's own pool, with a thread for each usable core.
  static std::shared_ptr<ThreadPool> shared();

  int threads() const { return threads_.load(std::memory_order_relaxed); }
  // Takes effect from each caller's next kernel, so models may be running. 0 is one for each usable core.
  void resize(int threads);

 private:
  friend class ParallelContext;
  class Crew;

  // Starts the workers on first use, and again after a fork or a change of size.
  Crew& crew();

  std::atomic<int> threads_;
  bool spin_;
  std::atomic<Crew*> crew_ = nullptr;
};

// One caller's way into a pool, which holds that caller's scratch memory:
//   ParallelContext context(*ThreadPool::shared());
//   kernel(buffers, dims, context.with_scratch(bytes));
class ParallelContext : private KernelContext {
 public:
  explicit ParallelContext(ThreadPool& pool);

  // For kernels that need at most that much scratch for each worker. Allocates only to grow.
  const KernelContext* with_scratch(size_t bytes);

 private:
  static int32_t run_loop(const KernelContext* context, KernelTask task, void* closure,
                          int64_t count) noexcept;

  ThreadPool& pool_;
  ThreadPool::Crew* crew_ = nullptr;
  MemoryPool scratch_;
  size_t scratch_stride_ = 0;
};

}  // namespace tilery::runtime
