// A simulated driver, which libcuda.cc and libamdhip64.cc give their vendors' names. It refuses what breaks a
// real driver's rules, and runs work as late as one may. It takes PTX, and no cubin.
#pragma once

#include <mutex>
#include <optional>

#include "simulator/controls.h"
#include "simulator/memory.h"

namespace tilery::simulator {

using Handle = void*;

// Thrown inside a call, which returns the status.
struct Refusal {
  int status;
};
inline constexpr Refusal kInvalidValue{1}, kOutOfMemory{2}, kNotInitialized{3}, kNoDevice{100},
    kInvalidDevice{101}, kInvalidContext{201}, kNoBinaryForGpu{209}, kInvalidPtx{218}, kInvalidHandle{400},
    kNotFound{500}, kNotReady{600}, kIllegalAddress{700}, kCaptureUnsupported{900}, kCaptureInvalidated{901};

inline constexpr size_t kMemoryBytes = size_t{4} << 30;

class Driver {
 public:
  // Runs the body of an exported function.
  static int call(const char* symbol, const std::function<void(Driver&)>& body);
  static Driver& instance();

  Controls controls;
  // Each thread's devices; the last is current.
  static thread_local std::vector<int> device_stack;

  void init(unsigned flags);
  int checked_device(int device) const;

  void* allocate(size_t bytes, bool is_pinned);
  void release(void* address, bool is_pinned);

  Handle load_module(const char* image, std::map<int, void*> options);
  Handle find_function(Handle module, const char* name);
  void launch(Handle function, std::array<unsigned, 3> blocks, std::array<unsigned, 3> threads, Handle stream,
              void** arguments);
  void copy(void* to, const void* from, size_t bytes, Handle stream);
  void fill(void* to, unsigned char byte, size_t bytes, Handle stream);
  // It counts as a launch. Unlike a real driver, this lets the function make calls.
  void launch_on_host(void (*function)(void*), void* argument, Handle stream);
  // Where the host can reach that memory of the current device.
  void* contents_of(const void* address, size_t bytes);

  Handle create_stream(unsigned flags);
  void synchronize(Handle stream);
  Handle create_event();
  void record_event(Handle event, Handle stream);
  // A millisecond passes for each launch.
  float milliseconds_between(Handle start, Handle end);

  void begin_capture(Handle stream, int mode);
  Handle end_capture(Handle stream);
  Handle instantiate(Handle graph);
  void launch_instance(Handle instance, Handle stream);

  using Work = std::vector<std::function<void()>>;
  struct Object {
    virtual ~Object() = default;
    int device = 0;
  };
  struct Module : Object {
    std::map<std::string, Kernel> kernels;
  };
  struct Stream : Object {
    Work queued;
    std::optional<Work> captured;
    bool is_capture_spoilt = false;
  };
  struct Event : Object {
    std::optional<float> time;
  };
  struct Graph : Object {
    Work work;
  };
  struct Instance : Object {
    Work work;
  };

  template <class T>
  void destroy(Handle handle) {
    find<T>(handle);
    objects_.erase(handle);
  }

 private:
  Driver();

  int current_device() const;
  void enqueue(Handle stream, const std::function<void()>& action);
  const Kernel& kernel_of(Handle function) const;

  template <class T>
  T& find(Handle handle) const {
    const auto found = objects_.find(handle);
    T* object = found == objects_.end() ? nullptr : dynamic_cast<T*>(found->second.get());
    if (!object || object->device != current_device()) throw Refusal(kInvalidHandle);
    return *object;
  }
  template <class T>
  T* create() {
    auto object = std::make_unique<T>();
    object->device = current_device();
    T* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }

  std::recursive_mutex mutex_;
  bool is_initialized_ = false;
  std::map<Handle, std::unique_ptr<Object>> objects_;
  std::map<int, GlobalMemory> memories_;
  float clock_ = 0;
};

}  // namespace tilery::simulator

// Defines an exported function. Its body is the last argument, in which `driver` is the Driver.
#define SIMULATE(symbol, parameters, ...)                                                \
  extern "C" [[gnu::visibility("default")]] int symbol parameters {                      \
    return Driver::call(#symbol, [&]([[maybe_unused]] Driver& driver) { __VA_ARGS__; }); \
  }
