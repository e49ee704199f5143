// Included before a CUTLASS instance that uses no tensor cores, this lets a C++ compiler build it for the
// CPU. A launch joins the simulated driver's stream, and runs block after block, with a thread of the host
// for each of a block's.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

using std::min;

inline thread_local dim3 threadIdx;
inline dim3 blockIdx, blockDim, gridDim;
inline pthread_barrier_t block_barrier;

inline void __syncthreads() { pthread_barrier_wait(&block_barrier); }
// Only a product that is split along its depth waits with this.
inline int __syncthreads_and(int) { std::abort(); }

namespace cutlass {
alignas(256) inline int SharedStorageBase[12 << 10];
namespace arch {
int LaneId();
}
}  // namespace cutlass

template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

template <class T>
void move_to_host(T*& pointer) {
  void* contents = nullptr;
  if (pointer) driver_function<int(void**, const void*, size_t)>("simulator_contents")(&contents, pointer, 1);
  pointer = static_cast<T*>(contents);
}

template <class Parameters>
void run_grid(void (*kernel)(Parameters), dim3 grid, dim3 block, Parameters parameters) {
  move_to_host(parameters.ptr_A);
  move_to_host(parameters.ptr_B);
  move_to_host(parameters.ptr_C);
  move_to_host(parameters.ptr_D);
  move_to_host(parameters.ptr_Vector);
  gridDim = grid;
  blockDim = block;
  pthread_barrier_init(&block_barrier, nullptr, block.x);
  for (unsigned i = 0; i < grid.x * grid.y * grid.z; ++i) {
    blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    std::vector<std::thread> threads;
    for (unsigned thread = 0; thread < block.x; ++thread) {
      threads.emplace_back([=] {
        threadIdx = {thread, 0, 0};
        kernel(parameters);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

template <class Parameters>
cudaError_t launch_on_cpu(void (*kernel)(Parameters), dim3 grid, dim3 block, void** arguments,
                          size_t shared_bytes, cudaStream_t stream) {
  if (grid.x * grid.y * grid.z == 0 || std::max(grid.y, grid.z) > 65535 ||
      shared_bytes > sizeof cutlass::SharedStorageBase)
    return cudaErrorInvalidConfiguration;
  const auto run = [=, parameters = *static_cast<Parameters*>(arguments[0])] {
    run_grid(kernel, grid, block, parameters);
  };
  using Run = decltype(run);
  const auto run_once = [](void* queued) { (*std::unique_ptr<Run>(static_cast<Run*>(queued)))(); };
  const auto enqueue = driver_function<int(cudaStream_t, void (*)(void*), void*)>("cuLaunchHostFunc");
  return static_cast<cudaError_t>(
      enqueue(stream, run_once, const_cast<void*>(static_cast<const void*>(new Run(run)))));
}
#define cudaLaunchKernel launch_on_cpu
#define cudaFuncSetAttribute(...) cudaSuccess
#define cudaGetLastError() cudaSuccess

// Drops inline PTX. What is reached of it is replaced below.
#define volatile(...) ("")
#define global_load global_load_in_ptx
#define global_store global_store_in_ptx
#define shared_load shared_load_in_ptx
#include <cutlass/arch/memory.h>
#undef shared_load
#undef global_load
#undef global_store
#define canonical_warp_idx_sync() (threadIdx.x / 32)

namespace cutlass::arch {

template <class Access, int Bytes, CacheOperation::Kind = CacheOperation::Always>
struct global_load {
  global_load(Access& to, const void* from, bool is_wanted) {
    if (is_wanted) std::memcpy(&to, from, Bytes);
  }
};

template <class Access>
void shared_load(Access& to, const void* from) {
  std::memcpy(&to, from, sizeof to);
}

template <class Access, int Bytes>
struct global_store {
  global_store(const Access& from, void* to, bool is_wanted) {
    if (is_wanted) std::memcpy(to, &from, Bytes);
  }
};

}  // namespace cutlass::arch
