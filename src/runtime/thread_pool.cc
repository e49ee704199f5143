#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/cpu_count.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::runtime {
namespace {

// Long enough to bridge a serial kernel or the gap between two runs; waking a thread costs about 50 us.
constexpr std::chrono::microseconds kSpinTime{2000};

// How many forks lie between the first process and this one.
unsigned fork_depth() {
  static std::atomic<unsigned> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  __asm__ volatile("yield");
#endif
}

// Polls for a few microseconds, then offers the core to any thread that is waiting for it.
template <class Condition>
bool poll_briefly(Condition done) {
  for (int i = 0; i < 512; ++i) {
    if (done()) return true;
    relax_cpu();
  }
  sched_yield();
  return false;
}

struct Loop {
  KernelTask task;
  void* closure;
  int64_t count;
  std::byte* scratch;
  size_t scratch_stride;
};

// One thread's part of a loop. Contiguous parts keep a thread on the data it wrote in the previous kernel.
struct alignas(128) Share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

int checked_count(int threads) {
  if (threads < 1 || threads > ThreadPool::kMaxThreads)
    throw invalid_input("the number of threads must be from 1 to {}, not {}", ThreadPool::kMaxThreads,
                        threads);
  return threads;
}

int default_count() { return std::min(usable_cpu_count(), ThreadPool::kMaxThreads); }

}  // namespace

class ThreadPool::Crew {
 public:
  Crew(int threads, bool spin, Crew* predecessor) : predecessor_(predecessor), spin_(spin), shares_(threads) {
    // Workers inherit the mask, so that the host program's handlers run on its own threads.
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    try {
      for (int i = 1; i < threads; ++i) workers_.emplace_back([this, i] { serve(i); });
    } catch (const std::system_error& error) {
      pthread_sigmask(SIG_SETMASK, &previous, nullptr);
      stop();
      throw unsupported("cannot start {} threads: {}", threads, error.what());
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }
  ~Crew() { stop(); }

  // False in a forked child, which has this object but none of its threads.
  bool is_alive() const { return fork_depth_ == fork_depth(); }

  int threads() const { return static_cast<int>(shares_.size()); }
  Crew* predecessor() const { return predecessor_; }

  // Ends the workers. The object stays, busy for ever, so a caller that still points to it works alone.
  void retire() {
    while (!poll_briefly([&] { return !busy_.exchange(true, std::memory_order_acquire); })) {
    }
    stop();
  }

  int32_t run(const Loop& loop) {
    if (busy_.exchange(true, std::memory_order_acquire))
      return loop.task(loop.closure, 0, loop.count, loop.scratch);
    deal(loop);
    attendance_.store(kOpen, std::memory_order_release);
    announce();
    work(0);
    // Everything is now taken, so there is no need to wait for a worker that has not yet arrived.
    attendance_.fetch_and(~kOpen, std::memory_order_relaxed);
    while (!poll_briefly([&] { return attendance_.load(std::memory_order_acquire) == 0; })) {
    }
    const int32_t status = status_.load(std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    return status;
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  void deal(const Loop& loop) {
    loop_ = loop;
    status_.store(0, std::memory_order_relaxed);
    const auto threads = static_cast<int64_t>(shares_.size());
    smallest_chunk_ = std::max<int64_t>(1, loop.count / (threads * 32));
    int64_t begin = 0;
    for (int64_t i = 0; i < threads; ++i) {
      shares_[i].next.store(begin, std::memory_order_relaxed);
      begin += loop.count / threads + (i < loop.count % threads);
      shares_[i].end = begin;
    }
  }

  // Works through the thread's own share, then helps with the others. Chunks shrink towards the end of a
  // share, so that there are few of them and yet all threads finish together.
  void work(size_t thread) {
    std::byte* scratch = loop_.scratch + thread * loop_.scratch_stride;
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      int64_t begin = share.next.load(std::memory_order_relaxed);
      while (begin < share.end) {
        const int64_t left = share.end - begin;
        const int64_t end = begin + std::min(left, std::max(smallest_chunk_, left / 3));
        if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
        if (const int32_t status = loop_.task(loop_.closure, begin, end, scratch)) {
          status_.store(status, std::memory_order_relaxed);
        }
        begin = end;
      }
    }
  }

  void serve(size_t thread) {
    pthread_setname_np(pthread_self(), "tilery-worker");
    for (uint32_t seen = 0;;) {
      seen = await_announcement(seen);
      if (stopping_.load()) return;
      if (!try_to_attend()) continue;
      work(thread);
      attendance_.fetch_sub(1, std::memory_order_release);
    }
  }

  bool try_to_attend() {
    uint32_t attendance = attendance_.load(std::memory_order_relaxed);
    while (attendance & kOpen) {
      if (attendance_.compare_exchange_weak(attendance, attendance + 1, std::memory_order_acquire))
        return true;
    }
    return false;
  }

  void announce() {
    announcements_.fetch_add(1);
    if (sleepers_.load() > 0)
      syscall(SYS_futex, &announcements_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }

  uint32_t await_announcement(uint32_t seen) {
    const auto announced = [&] { return announcements_.load() != seen; };
    if (spin_) {
      const auto bedtime = std::chrono::steady_clock::now() + kSpinTime;
      while (!poll_briefly(announced) && std::chrono::steady_clock::now() < bedtime) {
      }
    }
    while (!announced()) {
      ++sleepers_;
      syscall(SYS_futex, &announcements_, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
      --sleepers_;
    }
    return announcements_.load();
  }

  void stop() {
    stopping_.store(true);
    announce();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
  }

  Crew* const predecessor_;
  const unsigned fork_depth_ = fork_depth();
  const bool spin_;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> busy_ = false;

  Loop loop_{};
  int64_t smallest_chunk_ = 1;
  std::atomic<int32_t> status_ = 0;
  // kOpen while workers may join the loop, plus the number that are in it.
  std::atomic<uint32_t> attendance_ = 0;

  // Idle workers poll this, so it is kept off the lines that a running loop writes.
  alignas(128) std::atomic<uint32_t> announcements_ = 0;
  std::atomic<int> sleepers_ = 0;
};

ThreadPool::ThreadPool(int threads, bool spin) : threads_(checked_count(threads)), spin_(spin) {}

// A crew from before a fork is abandoned, here and in `crew`: its threads cannot be joined.
ThreadPool::~ThreadPool() {
  Crew* crew = crew_.load();
  while (crew && crew->is_alive()) delete std::exchange(crew, crew->predecessor());
}

std::shared_ptr<ThreadPool> ThreadPool::shared() {
  static const auto pool = std::make_shared<ThreadPool>(default_count());
  return pool;
}

void ThreadPool::resize(int threads) {
  const int previous = threads_.exchange(threads == 0 ? default_count() : checked_count(threads));
  try {
    crew();
  } catch (const Error&) {
    threads_ = previous;
    throw;
  }
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* current = crew_.load(std::memory_order_acquire);
  const bool is_alive = current && current->is_alive();
  if (is_alive && current->threads() == threads()) return *current;
  auto fresh = std::make_unique<Crew>(threads(), spin_, current);
  if (!crew_.compare_exchange_strong(current, fresh.get())) return *current;
  if (is_alive) current->retire();
  return *fresh.release();
}

ParallelContext::ParallelContext(ThreadPool& pool) : KernelContext{run_loop}, pool_(pool) {}

// Whatever can fail happens here, since an exception cannot pass through a kernel.
const KernelContext* ParallelContext::with_scratch(size_t bytes) {
  crew_ = pool_.threads() > 1 ? &pool_.crew() : nullptr;
  if (bytes > PTRDIFF_MAX / ThreadPool::kMaxThreads)
    throw invalid_input("out of memory: cannot allocate {} bytes", bytes);
  // Whole pages, or one core's prefetcher would pull in lines that another is writing. A stride that never
  // shrinks keeps each worker's scratch in its own cache from kernel to kernel.
  scratch_stride_ = std::max(scratch_stride_, align_up(bytes, 4096));
  try {
    scratch_.reserve(scratch_stride_ * (crew_ ? crew_->threads() : 1));
  } catch (const Error&) {
    scratch_stride_ = 0;
    throw;
  }
  return this;
}

int32_t ParallelContext::run_loop(const KernelContext* context, KernelTask task, void* closure,
                                  int64_t count) noexcept {
  const auto& self = *static_cast<const ParallelContext*>(context);
  if (count <= 0) return 0;
  if (count == 1 || !self.crew_) return task(closure, 0, count, self.scratch_.data());
  return self.crew_->run({task, closure, count, self.scratch_.data(), self.scratch_stride_});
}

}  // namespace tilery::runtime
