#include "runtime/profile/event_set.h"

#include "support/error.h"
#include "support/shared_library.h"

#ifdef TILERY_HAS_PAPI
#include <papi.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#endif

namespace tilery::runtime {

std::string on_cuda_device(const std::string& event, int device) {
  return fmt::format("{}:device={}", event, device);
}

#ifdef TILERY_HAS_PAPI
namespace {

const SharedLibrary& papi_library() {
  // PAPI refuses a caller built for another minor version.
  static const SharedLibrary library(
      "PAPI",
      {fmt::format("libpapi.so.{}.{}", PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION)),
       "libpapi.so"},
      "counters need PAPI");
  return library;
}

// One of PAPI's functions, looked up once.
#define PAPI(name)                                                                           \
  [] {                                                                                       \
    static auto* const function = papi_library().find<decltype(PAPI_##name)>("PAPI_" #name); \
    return function;                                                                         \
  }()

void check_papi(int status, std::string_view action) {
  if (status < 0) throw unsupported("PAPI cannot {}: {}", action, PAPI(strerror)(status));
}

// Negative if PAPI was built without it.
int find_component(const char* name) {
  [[maybe_unused]] static const bool has_started = [] {
    check_papi(PAPI(library_init)(PAPI_VER_CURRENT), "start");
    check_papi(PAPI(thread_init)([] { return static_cast<unsigned long>(pthread_self()); }), "start");
    return true;
  }();
  return PAPI(get_component_index)(name);
}

// Null unless it is disabled.
const char* why_disabled(int component) {
  const PAPI_component_info_t* info = PAPI(get_component_info)(component);
  return info->disabled != 0 && info->disabled != PAPI_EDELAY_INIT ? info->disabled_reason : nullptr;
}

int cpu_component() {
  const int component = find_component("perf_event");
  check_papi(component, "use perf_event");
  if (const char* reason = why_disabled(component))
    throw unsupported("this machine allows no counters: {}", reason);
  return component;
}

void destroy(int handle) {
  PAPI(cleanup_eventset)(handle);
  PAPI(destroy_eventset)(&handle);
}

// Returns a handle, or an error, which is negative.
int create(std::span<const std::string> events, bool multiplexes) {
  const int component = is_cuda_event(events.front()) ? find_component("cuda") : cpu_component();
  int handle = PAPI_NULL;
  int status = PAPI(create_eventset)(&handle);
  if (status < 0) return status;
  status = PAPI(assign_eventset_component)(handle, component);
  if (status >= 0 && multiplexes) status = PAPI(multiplex_init)();
  if (status >= 0 && multiplexes) status = PAPI(set_multiplex)(handle);
  for (const std::string& event : events) {
    if (status >= 0) status = PAPI(add_named_event)(handle, event.c_str());
  }
  if (status >= 0) return handle;
  destroy(handle);
  return status;
}

// The names of all events from the first code on.
template <class Next>
std::vector<std::string> event_names(int code, Next next) {
  std::vector<std::string> names;
  for (int status = next(&code, PAPI_ENUM_FIRST); status == PAPI_OK; status = next(&code, PAPI_ENUM_EVENTS)) {
    std::array<char, PAPI_HUGE_STR_LEN> name{};
    if (PAPI(event_code_to_name)(code, name.data()) == PAPI_OK) names.emplace_back(name.data());
  }
  return names;
}

std::vector<std::string> presets() {
  return event_names(static_cast<int>(PAPI_PRESET_MASK), PAPI(enum_event));
}

// Opening one would need a context, which takes the device's memory.
EventStatus status_of_cuda_event(const std::string& name) {
  int code = 0;
  if (find_component("cuda") >= 0 &&
      PAPI(event_name_to_code)(on_cuda_device(name, 0).c_str(), &code) == PAPI_OK)
    return EventStatus::Countable;
  // Only now, since the component starts when it is first asked for an event.
  return why_no_cuda_events().empty() ? EventStatus::Unknown : EventStatus::NotHere;
}

}  // namespace

std::string why_no_cuda_events() {
  const int component = find_component("cuda");
  if (component < 0) return "PAPI was built without its cuda component";
  const char* reason = why_disabled(component);
  return reason ? fmt::format("PAPI's cuda component is disabled: {}", reason) : "";
}

// Only opening an event tells whether it can be counted: PAPI lists those that a virtual machine hides.
EventStatus status_of_event(const std::string& name) {
  if (name.find('\0') != std::string::npos || name.size() >= PAPI_MAX_STR_LEN) return EventStatus::Unknown;
  if (is_cuda_event(name)) return status_of_cuda_event(name);
  cpu_component();
  int code = 0;
  if (PAPI(event_name_to_code)(name.c_str(), &code) != PAPI_OK)
    return std::ranges::count(presets(), name) > 0 ? EventStatus::NotHere : EventStatus::Unknown;
  const int handle = create({&name, 1}, false);
  if (handle < 0) return EventStatus::NotHere;
  destroy(handle);
  return EventStatus::Countable;
}

std::vector<std::string> countable_events() {
  const int component = cpu_component();
  std::vector<std::string> names = presets();
  const auto next = [&](int* code, int which) { return PAPI(enum_cmp_event)(code, which, component); };
  for (const std::string& name : event_names(PAPI_NATIVE_MASK, next)) {
    // The others are hundreds that are particular to the CPU, and second spellings.
    if (name.starts_with("perf::") && !name.starts_with("perf::PERF_COUNT")) names.push_back(name);
  }
  std::erase_if(names,
                [](const std::string& name) { return status_of_event(name) != EventStatus::Countable; });
  return names;
}

EventSet::EventSet(std::span<const std::string> events, bool ends_thread)
    : handle_(create(events, false)), ends_thread_(ends_thread) {
  if (handle_ < 0 && !is_cuda_event(events.front())) {
    is_multiplexed_ = true;
    handle_ = create(events, true);
  }
  check_papi(handle_, "count these events together");
  const int status = PAPI(start)(handle_);
  if (status < 0) destroy(handle_);
  check_papi(status, "start counting");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lookup can throw, and every PAPI has these functions
EventSet::~EventSet() {
  PAPI(stop)(handle_, nullptr);
  destroy(handle_);
  if (ends_thread_) PAPI(unregister_thread)();
}

void EventSet::read(std::span<long long> counts) const {
  check_papi(PAPI(read)(handle_, counts.data()), "read the counters");
}

#else

namespace {

Error no_papi() { return unsupported("counters need PAPI, and Tilery was built without its header, papi.h"); }

}  // namespace

std::string why_no_cuda_events() { throw no_papi(); }
EventStatus status_of_event(const std::string&) { throw no_papi(); }
std::vector<std::string> countable_events() { throw no_papi(); }
EventSet::EventSet(std::span<const std::string>, bool) { throw no_papi(); }
EventSet::~EventSet() = default;
void EventSet::read(std::span<long long>) const { throw no_papi(); }

#endif

}  // namespace tilery::runtime
