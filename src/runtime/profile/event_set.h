// The only code that knows PAPI's interface. Everything here throws Unsupported where there is no PAPI.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::runtime {

// Those of PAPI's CUDA component. The rest are the CPU's.
inline bool is_cuda_event(std::string_view name) { return name.starts_with("cuda:::"); }
// The name under which an event set takes one.
std::string on_cuda_device(const std::string& event, int device);
// Empty if that component works.
std::string why_no_cuda_events();

enum class EventStatus { Countable, NotHere, Unknown };
EventStatus status_of_event(const std::string& name);

// PAPI's presets and the kernel's generic events, as far as this machine counts them.
std::vector<std::string> countable_events();

// Counts from now on, for this thread, which alone may use it. A thread can have one of the CPU's events at
// a time, and one of CUDA's, which are counted in the context that is current.
class EventSet {
 public:
  // With `ends_thread`, PAPI forgets the thread when the set is destroyed.
  EventSet(std::span<const std::string> events, bool ends_thread);
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;
  ~EventSet();

  // Whether the events take turns on too few counters, which makes the counts estimates.
  bool is_multiplexed() const { return is_multiplexed_; }
  void read(std::span<long long> counts) const;

 private:
  int handle_ = 0;
  bool ends_thread_ = false;
  bool is_multiplexed_ = false;
};

}  // namespace tilery::runtime
