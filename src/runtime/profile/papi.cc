#include "runtime/profile/papi.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <mutex>

#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

constexpr std::string_view kHardwareEvents =
    "perf::CYCLES;perf::STALLED-CYCLES-FRONTEND;perf::STALLED-CYCLES-BACKEND;perf::INSTRUCTIONS;perf::CACHE-"
    "MISSES";
constexpr std::string_view kSoftwareEvents = "perf::TASK-CLOCK;perf::PAGE-FAULTS";

std::string listed(const std::vector<std::string>& events) { return comma_list(events, std::identity()); }

std::vector<std::string> events_in(const char* variable) {
  const char* list = std::getenv(variable);
  return split_events(list ? list : "");
}

Error unknown_event(const std::string& event) {
  if (is_cuda_event(event)) {
    return invalid_input(
        "there is no event '{}'; papi_native_avail lists CUDA's, which need no ':device=' here", event);
  }
  return invalid_input(
      "there is no event '{}'; this machine counts {}, and what papi_native_avail lists for its CPU", event,
      listed(countable_events()));
}

}  // namespace

std::vector<std::string> split_events(std::string_view list) {
  std::vector<std::string> events;
  for (const std::string_view event : split(list, ";")) {
    if (!trimmed(event).empty()) events.emplace_back(trimmed(event));
  }
  return events;
}

PapiCollector::PapiCollector(std::vector<std::string> events) {
  if (events.empty()) {
    const std::vector<std::string> for_cuda = events_in("TILERY_PAPI_CUDA_METRICS");
    wants_default_cuda_events_ = for_cuda.empty();
    events = events_in("TILERY_PAPI_CPU_METRICS");
    events = concatenated(events.empty() ? split_events(kHardwareEvents) : events, for_cuda);
  }

  std::vector<std::string> missing, missing_for_cuda;
  for (const std::string& event : events) {
    const EventStatus status = status_of_event(event);
    if (status == EventStatus::Unknown) throw unknown_event(event);
    add_once(status == EventStatus::Countable ? events_
             : is_cuda_event(event)           ? missing_for_cuda
                                              : missing,
             event);
  }
  if (!missing.empty()) leave_out(missing);
  if (missing_for_cuda.empty()) return;
  const std::string reason =
      fmt::format("cannot count {}: {}", listed(missing_for_cuda), why_no_cuda_events());
  if (events_.empty()) throw unsupported("{}", reason);
  warning_ += (warning_.empty() ? "" : "; ") + reason;
}

void PapiCollector::leave_out(const std::vector<std::string>& missing) {
  const bool has_hardware = status_of_event("perf::CYCLES") == EventStatus::Countable;
  warning_ = fmt::format("this machine {}cannot count {}",
                         has_hardware ? "" : "has no hardware counters, so it ", listed(missing));
  if (!std::ranges::all_of(events_, is_cuda_event)) return;
  for (const std::string& event : split_events(kSoftwareEvents)) {
    if (status_of_event(event) == EventStatus::Countable) events_.push_back(event);
  }
  if (events_.empty())
    throw unsupported("{}, nor any software event; see kernel.perf_event_paranoid", warning_);
  warning_ += "; counting software events instead";
}

Metrics PapiCollector::init(const CollectorContext& context) {
  context_ = &context;
  Metrics configuration;
  if (!warning_.empty()) configuration["Counters"] = Metric::text(warning_);
  std::vector<std::string> cuda_events;
  cpu_events_.clear();
  for (const std::string& event : events_)
    (is_cuda_event(event) ? cuda_events : cpu_events_).push_back(event);

  // Not before a model needs them, since looking for one starts the driver.
  if (wants_default_cuda_events_ && std::ranges::any_of(context.devices, CudaCounters::counts_on)) {
    cuda_events = concatenated(cuda_events, CudaCounters::default_events());
    if (const std::string reason = why_no_cuda_events(); !reason.empty())
      configuration["CUDA counters"] = Metric::text(reason);
  }
  if (!cuda_events.empty()) cuda_.emplace(std::move(cuda_events));
  if (cpu_events_.empty()) return configuration;

  const std::thread::id caller = std::this_thread::get_id();
  std::mutex mutex;
  context.on_each_thread([&] {
    const std::scoped_lock lock(mutex);
    const std::thread::id thread = std::this_thread::get_id();
    const std::vector<long long> zeros(cpu_events_.size());
    counters_[thread] = {std::make_unique<EventSet>(cpu_events_, /*ends_thread=*/thread != caller), zeros,
                         zeros};
  });
  if (own_counters().set->is_multiplexed())
    configuration["Multiplexed events"] = Metric::text(listed(cpu_events_));
  return configuration;
}

bool PapiCollector::start(const std::string& device) {
  is_counting_cuda_ = cuda_ && CudaCounters::counts_on(device);
  if (is_counting_cuda_) {
    cuda_->start(device);
    return true;
  }
  if (!device.starts_with("cpu") || cpu_events_.empty()) return false;
  context_->on_each_thread([this] { own_counters().set->read(own_counters().before); });
  return true;
}

Metrics PapiCollector::stop() {
  if (is_counting_cuda_) return cuda_->stop();
  context_->on_each_thread([this] { own_counters().set->read(own_counters().after); });
  Metrics metrics;
  for (size_t i = 0; i < cpu_events_.size(); ++i) {
    int64_t total = 0;
    for (const auto& [thread, counters] : counters_) total += counters.after[i] - counters.before[i];
    metrics[cpu_events_[i]] = Metric::count(total);
  }
  return metrics;
}

void PapiCollector::close() noexcept {
  cuda_.reset();
  if (counters_.empty()) return;
  std::mutex mutex;
  context_->on_each_thread([&] {
    const std::scoped_lock lock(mutex);
    counters_.erase(std::this_thread::get_id());
  });
}

}  // namespace tilery::runtime
