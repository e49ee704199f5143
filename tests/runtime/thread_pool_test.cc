#include "runtime/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <thread>

#include "runtime/cpu_count.h"
#include "support/file.h"

namespace tilery::runtime {
namespace {

template <class Body>
int32_t parallel_for(ThreadPool& pool, int64_t count, Body body) {
  ParallelContext context(pool);
  const KernelContext* abi = context.with_scratch(100);
  const KernelTask task = [](void* closure, int64_t begin, int64_t end, void* scratch) -> int32_t {
    return (*static_cast<Body*>(closure))(begin, end, scratch);
  };
  return abi->parallel_for(abi, task, &body, count);
}

// Returns only if every thread of the pool takes part.
bool all_threads_have_their_own_scratch(ThreadPool& pool) {
  std::latch everyone(pool.threads());
  std::vector<uintptr_t> addresses(pool.threads());
  parallel_for(pool, pool.threads(), [&](int64_t begin, int64_t, void* scratch) {
    addresses[begin] = reinterpret_cast<uintptr_t>(scratch);
    everyone.arrive_and_wait();
    return 0;
  });
  std::ranges::sort(addresses);
  return addresses[0] % 64 == 0 &&
         std::ranges::adjacent_find(addresses, [](auto a, auto b) { return b - a < 100; }) == addresses.end();
}

TEST(ThreadPool, ChangesSizeUnderACallerThatHasStarted) {
  ThreadPool pool(2);
  ParallelContext context(pool);
  const KernelContext* stale = context.with_scratch(100);
  for (const int threads : {5, 1, 3}) {
    pool.resize(threads);
    EXPECT_EQ(pool.threads(), threads);
    EXPECT_TRUE(all_threads_have_their_own_scratch(pool));
  }
  const KernelTask length = [](void*, int64_t begin, int64_t end, void*) -> int32_t { return end - begin; };
  EXPECT_EQ(stale->parallel_for(stale, length, nullptr, 9), 9);
}

TEST(ThreadPool, RunsEveryIterationOnce) {
  for (const bool spin : {true, false}) {
    ThreadPool pool(3, spin);
    for (const int64_t count : {0, 1, 2, 3, 4, 97, 100000}) {
      std::vector<int> visits(count);
      parallel_for(pool, count, [&](int64_t begin, int64_t end, void*) {
        for (int64_t i = begin; i < end; ++i) ++visits[i];
        return 0;
      });
      EXPECT_EQ(std::ranges::count(visits, 1), count);
    }
    EXPECT_TRUE(all_threads_have_their_own_scratch(pool));
  }
}

TEST(ThreadPool, WithOneThreadRunsOnTheCaller) {
  ThreadPool pool(1);
  const auto caller = std::this_thread::get_id();
  EXPECT_EQ(parallel_for(pool, 50,
                         [&](int64_t begin, int64_t end, void*) {
                           return std::this_thread::get_id() == caller ? end - begin : -1;
                         }),
            50);
}

TEST(ThreadPool, ReportsAFailureAndThenForgetsIt) {
  ThreadPool pool(2);
  EXPECT_EQ(parallel_for(pool, 100, [](int64_t, int64_t end, void*) { return end == 100 ? 7 : 0; }), 7);
  EXPECT_EQ(parallel_for(pool, 100, [](int64_t, int64_t, void*) { return 0; }), 0);
}

TEST(ThreadPool, OthersFinishTheShareOfAStraggler) {
  ThreadPool pool(2);
  std::atomic<int64_t> done = 0;
  parallel_for(pool, 1000, [&](int64_t begin, int64_t end, void*) {
    while (begin == 0 && done < 1000 - end) std::this_thread::yield();
    done += end - begin;
    return 0;
  });
  EXPECT_EQ(done, 1000);
}

TEST(ThreadPool, WorksInAForkedChild) {
  ThreadPool pool(2);
  ASSERT_TRUE(all_threads_have_their_own_scratch(pool));
  const pid_t child = fork();
  if (child == 0) _exit(all_threads_have_their_own_scratch(pool) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(CpuCount, FollowsAffinity) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cpu_count(), 1);
  }).join();
}

TEST(CpuCount, TakesTheTightestQuotaOfAControlGroup) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("tilery-cgroup-" + std::to_string(getpid()));
  std::filesystem::create_directories(root / "outer/inner");
  std::filesystem::create_directories(root / "cpu/old");
  write_file(root / "outer/cpu.max", "250000 100000\n");
  write_file(root / "outer/inner/cpu.max", "max 100000\n");
  write_file(root / "cpu/old/cpu.cfs_quota_us", "50000\n");
  write_file(root / "cpu/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpu_limit("0::/outer/inner\n", root), 3);
  EXPECT_EQ(cgroup_cpu_limit("5:cpuset:/outer\n4:cpu,cpuacct:/old\n", root), 1);
  EXPECT_EQ(cgroup_cpu_limit("0::/\n", root), std::nullopt);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tilery::runtime
