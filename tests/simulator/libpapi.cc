// PAPI with a CUDA component, whose one event counts the launches that the simulated driver has been given.
// It counts nothing on the CPU.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "simulator/controls.h"

#pragma GCC visibility push(default)
#include <papi.h>
#pragma GCC visibility pop

namespace {

constexpr int kCpuComponent = 0;
constexpr int kCudaComponent = 1;
constexpr std::string_view kEvent = "cuda:::sm__cycles_active.sum:device=";

int sets_made = 0;
int cuda_set = -1;
int counted_device = -1;

tilery::simulator::Controls& driver() {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "simulator_controls");
  return *reinterpret_cast<tilery::simulator::Controls* (*)()>(function)();
}

bool is_cuda_disabled() { return std::getenv("SIMULATED_PAPI_WITHOUT_CUPTI") != nullptr; }

}  // namespace

int PAPI_library_init(int version) { return version; }
int PAPI_thread_init(unsigned long (*)()) { return PAPI_OK; }
char* PAPI_strerror(int) { return const_cast<char*>("simulated"); }

int PAPI_get_component_index(const char* name) {
  return std::strcmp(name, "cuda") == 0 ? kCudaComponent : kCpuComponent;
}

const PAPI_component_info_t* PAPI_get_component_info(int component) {
  static PAPI_component_info_t info{.disabled_reason = "no CUPTI"};
  info.disabled = component == kCudaComponent && is_cuda_disabled();
  return &info;
}

int PAPI_event_name_to_code(const char* event, int*) {
  const std::string_view name = event;
  const bool exists = name.starts_with("perf::") ||
                      (name.starts_with(kEvent) && name.size() == kEvent.size() + 1 && !is_cuda_disabled());
  return exists ? PAPI_OK : PAPI_ENOEVNT;
}

int PAPI_create_eventset(int* set) {
  *set = sets_made++;
  return PAPI_OK;
}

int PAPI_assign_eventset_component(int set, int component) {
  if (component != kCudaComponent) return PAPI_OK;
  if (cuda_set >= 0) return PAPI_EISRUN;
  cuda_set = set;
  return PAPI_OK;
}

int PAPI_add_named_event(int set, const char* name) {
  if (set != cuda_set) return std::string_view(name).starts_with("perf::") ? PAPI_OK : PAPI_EINVAL;
  counted_device = name[kEvent.size()] - '0';
  return driver().current_device() == counted_device ? PAPI_OK : PAPI_EMISC;
}

int PAPI_start(int) { return PAPI_OK; }
int PAPI_stop(int, long long*) { return PAPI_OK; }

int PAPI_read(int set, long long* counts) {
  if (set != cuda_set) return PAPI_OK;
  counts[0] = driver().calls["cuLaunchKernel"];
  return driver().current_device() == counted_device ? PAPI_OK : PAPI_EMISC;
}

int PAPI_cleanup_eventset(int) { return PAPI_OK; }

int PAPI_destroy_eventset(int* set) {
  if (*set == cuda_set) cuda_set = -1;
  return PAPI_OK;
}
