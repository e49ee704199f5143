#include "tune/partition/timekeeper.h"

#include <chrono>
#include <set>

#include "driver/tuned_schedules.h"
#include "runtime/timing.h"

namespace tilery::tune {
namespace {

using records::Record;

constexpr int kMostAttempts = 3;

runtime::Timings spread_of(const std::vector<const Record*>& records, double Record::* field) {
  std::vector<double> values;
  for (const Record* record : records) values.push_back(record->*field);
  return {std::move(values), 1};
}

}  // namespace

Timekeeper::Timekeeper(const RegionBench& bench, Measurer* measurer, driver::Progress progress)
    : bench_(bench),
      measurer_(measurer),
      progress_(std::move(progress)),
      target_(driver::target_keys(bench.systems()).front()) {
  const std::filesystem::path& path = bench.options().db;
  if (path.empty()) return;
  if (!exists(path)) writer_.emplace(path);
  database_ = records::Database(path);
}

std::vector<const Record*> Timekeeper::records_of(const std::string& key,
                                                  const std::vector<std::string>& how) const {
  std::vector<const Record*> found;
  for (const Record& record : database_.about(key, target_)) {
    if (record.schedule == how) found.push_back(&record);
  }
  return found;
}

bool Timekeeper::knows(const Trial& trial) const {
  return records_of(trial.key, trial.how).size() >= trial.repeats || !timing_of(trial).failure.empty();
}

Timing Timekeeper::timing_of(const Trial& trial) const {
  const std::vector<const Record*> own = records_of(trial.key, trial.how);
  std::vector<const Record*> native = records_of(trial.key, {});
  for (const Record* record : own) {
    if (record->kind == Record::Kind::Failure) return {{}, record->failure.message};
  }
  std::erase_if(native, [](const Record* record) { return record->kind == Record::Kind::Failure; });
  if (own.empty() || native.empty()) return {};
  return {spread_of(own, &Record::ratio).median * spread_of(native, &Record::seconds).min};
}

Outcome Timekeeper::next_outcome(double done) {
  return measurer_->next([&] {
    if (progress_) progress_("measure regions", done);
  });
}

// So that no candidate is blamed for a machine, or for inputs, that the model cannot run on.
void Timekeeper::check_device() {
  measurer_->submit({.timeout = kFirstTimeout});
  const Outcome outcome = next_outcome(0);
  if (outcome.has_failed()) throw outcome.error().within("cannot measure the model");
  timeout_ = timeout_for(outcome.by_default.seconds);
}

void Timekeeper::measure(std::span<const Trial> trials) {
  std::deque<size_t> waiting;
  std::set<std::pair<std::string, std::vector<std::string>>> planned;
  // Another back end's trial times Tilery's own kernels too.
  for (const bool is_native : {false, true}) {
    for (size_t i = 0; i < trials.size(); ++i) {
      const Trial& trial = trials[i];
      if (trial.how.empty() == is_native && !knows(trial) && planned.emplace(trial.key, trial.how).second)
        waiting.push_back(i);
    }
  }
  if (waiting.empty() || !measurer_) return;
  if (!timeout_) check_device();

  const auto count = static_cast<double>(waiting.size());
  std::map<size_t, int> attempts;
  for (size_t running = 0; !waiting.empty() || running > 0;) {
    if (!waiting.empty() && running < measurer_->capacity()) {
      Job job = trials[waiting.front()].job;
      job.id = static_cast<int64_t>(waiting.front());
      job.timeout = *timeout_;
      waiting.pop_front();
      if (knows(trials[job.id])) continue;
      measurer_->submit(job);
      ++running;
      continue;
    }
    const Outcome outcome = next_outcome(1 - static_cast<double>(waiting.size() + running) / count);
    --running;
    if (outcome.failure.stage == stage::kDevice && ++attempts[outcome.id] < kMostAttempts) {
      waiting.push_back(outcome.id);
    } else {
      keep(trials[outcome.id], outcome);
    }
  }
}

void Timekeeper::keep(const Trial& trial, const Outcome& outcome) {
  ++measurements_;
  Record record{.kernel = trial.key,
                .target = target_,
                .name = trial.name,
                .time = records::time_now(),
                .device = outcome.device};
  std::vector<Record> found;
  if (outcome.has_failed()) {
    record.kind = Record::Kind::Failure;
    record.schedule = trial.how;
    record.failure = outcome.failure;
    found.push_back(record);
  } else {
    record.seconds = outcome.by_default.seconds;
    found.push_back(record);
    for (const VariantTime& other : outcome.variants) {
      record.schedule = trial.how;
      record.ratio = other.ratio;
      record.seconds = other.seconds;
      found.push_back(record);
    }
  }
  for (const Record& each : found) database_.add(each);

  // A compiler or a library that is missing may be there next time.
  const std::string& failed_at = outcome.failure.stage;
  const std::filesystem::path& path = bench_.options().db;
  if (path.empty() || (outcome.has_failed() && failed_at != stage::kRun && failed_at != stage::kValues))
    return;
  if (!writer_) writer_.emplace(path);
  writer_->append(found);
}

}  // namespace tilery::tune
