#include "runtime/profile/papi.h"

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

}  // namespace

std::vector<std::string> split_events(std::string_view list) {
  std::vector<std::string> events;
  while (!list.empty()) {
    const std::string_view event = list.substr(0, list.find(';'));
    list.remove_prefix(std::min(list.size(), event.size() + 1));
    const size_t first = event.find_first_not_of(' ');
    if (first != std::string_view::npos)
      events.emplace_back(event.substr(first, event.find_last_not_of(' ') + 1 - first));
  }
  return events;
}

PapiCollector::PapiCollector(std::vector<std::string> events) {
  const char* chosen = std::getenv("TILERY_PAPI_CPU_METRICS");
  if (events.empty() && chosen) events = split_events(chosen);
  if (events.empty()) events = split_events(kHardwareEvents);

  std::vector<std::string> missing;
  for (const std::string& event : events) {
    const EventStatus status = status_of_event(event);
    if (status == EventStatus::Unknown) {
      throw invalid_input(
          "there is no event '{}'; this machine counts {}, and what papi_native_avail lists for its CPU",
          event, listed(countable_events()));
    }
    add_once(status == EventStatus::Countable ? events_ : missing, event);
  }
  if (missing.empty()) return;

  const bool has_hardware = status_of_event("perf::CYCLES") == EventStatus::Countable;
  warning_ = fmt::format("this machine {}cannot count {}",
                         has_hardware ? "" : "has no hardware counters, so it ", listed(missing));
  if (!events_.empty()) return;
  for (const std::string& event : split_events(kSoftwareEvents)) {
    if (status_of_event(event) == EventStatus::Countable) events_.push_back(event);
  }
  if (events_.empty())
    throw unsupported("{}, nor any software event; see kernel.perf_event_paranoid", warning_);
  warning_ += "; counting software events instead";
}

Metrics PapiCollector::init(const CollectorContext& context) {
  context_ = &context;
  const std::thread::id caller = std::this_thread::get_id();
  std::mutex mutex;
  context.on_each_thread([&] {
    const std::scoped_lock lock(mutex);
    const std::thread::id thread = std::this_thread::get_id();
    const std::vector<long long> zeros(events_.size());
    counters_[thread] = {std::make_unique<EventSet>(events_, /*ends_thread=*/thread != caller), zeros, zeros};
  });
  Metrics configuration;
  if (!warning_.empty()) configuration["Counters"] = Metric::text(warning_);
  if (own_counters().set->is_multiplexed())
    configuration["Multiplexed events"] = Metric::text(listed(events_));
  return configuration;
}

bool PapiCollector::start(const std::string& device) {
  if (!device.starts_with("cpu")) return false;
  context_->on_each_thread([this] { own_counters().set->read(own_counters().before); });
  return true;
}

Metrics PapiCollector::stop() {
  context_->on_each_thread([this] { own_counters().set->read(own_counters().after); });
  Metrics metrics;
  for (size_t i = 0; i < events_.size(); ++i) {
    int64_t total = 0;
    for (const auto& [thread, counters] : counters_) total += counters.after[i] - counters.before[i];
    metrics[events_[i]] = Metric::count(total);
  }
  return metrics;
}

void PapiCollector::close() noexcept {
  if (counters_.empty()) return;
  std::mutex mutex;
  context_->on_each_thread([&] {
    const std::scoped_lock lock(mutex);
    counters_.erase(std::this_thread::get_id());
  });
}

}  // namespace tilery::runtime
