// The exported functions that differ between the vendors only in name. NAME(in_cuda, in_hip) chooses.
#pragma once

#include "simulator/driver.h"

namespace tilery::simulator {

#define EXPORT(symbol, ...) SIMULATE(symbol, __VA_ARGS__)
#define COMMON(in_cuda, in_hip, ...) EXPORT(NAME(in_cuda, in_hip), __VA_ARGS__)

// clang-format off
COMMON(cuInit, hipInit, (unsigned flags), driver.init(flags))
COMMON(cuDeviceGetCount, hipGetDeviceCount, (int* count), *count = driver.controls.device_count)

COMMON(cuMemAlloc_v2, hipMalloc, (void** address, size_t bytes), *address = driver.allocate(bytes, false))
COMMON(cuMemFree_v2, hipFree, (void* address), driver.release(address, false))
COMMON(cuMemHostAlloc, hipHostMalloc, (void** address, size_t bytes, unsigned),
       *address = driver.allocate(bytes, true))
COMMON(cuMemFreeHost, hipHostFree, (void* address), driver.release(address, true))

COMMON(cuModuleLoadDataEx, hipModuleLoadDataEx,
       (Handle* module, const char* image, unsigned count, const int* keys, void** values),
       std::map<int, void*> options;
       for (unsigned i = 0; i < count; ++i) options[keys[i]] = values[i];
       *module = driver.load_module(image, options))
COMMON(cuModuleUnload, hipModuleUnload, (Handle module), driver.destroy<Driver::Module>(module))
COMMON(cuModuleGetFunction, hipModuleGetFunction, (Handle* function, Handle module, const char* name),
       *function = driver.find_function(module, name))
COMMON(cuLaunchKernel, hipModuleLaunchKernel,
       (Handle function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
        unsigned, Handle stream, void** arguments, void**),
       driver.launch(function, {x, y, z}, {width, height, depth}, stream, arguments))

COMMON(cuStreamCreate, hipStreamCreateWithFlags, (Handle* stream, unsigned flags),
       *stream = driver.create_stream(flags))
COMMON(cuStreamDestroy_v2, hipStreamDestroy, (Handle stream), driver.destroy<Driver::Stream>(stream))
COMMON(cuStreamSynchronize, hipStreamSynchronize, (Handle stream), driver.synchronize(stream))

COMMON(cuEventCreate, hipEventCreateWithFlags, (Handle* event, unsigned), *event = driver.create_event())
COMMON(cuEventDestroy_v2, hipEventDestroy, (Handle event), driver.destroy<Driver::Event>(event))
COMMON(cuEventRecord, hipEventRecord, (Handle event, Handle stream), driver.record_event(event, stream))
COMMON(cuEventElapsedTime, hipEventElapsedTime, (float* time, Handle start, Handle end),
       *time = driver.milliseconds_between(start, end))

COMMON(cuStreamBeginCapture_v2, hipStreamBeginCapture, (Handle stream, int mode),
       driver.begin_capture(stream, mode))
COMMON(cuStreamEndCapture, hipStreamEndCapture, (Handle stream, Handle* graph),
       *graph = driver.end_capture(stream))
COMMON(cuGraphDestroy, hipGraphDestroy, (Handle graph), driver.destroy<Driver::Graph>(graph))
COMMON(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,
       (Handle* instance, Handle graph, unsigned long long), *instance = driver.instantiate(graph))
COMMON(cuGraphExecDestroy, hipGraphExecDestroy, (Handle instance), driver.destroy<Driver::Instance>(instance))
COMMON(cuGraphLaunch, hipGraphLaunch, (Handle instance, Handle stream),
       driver.launch_instance(instance, stream))
// clang-format on

}  // namespace tilery::simulator
