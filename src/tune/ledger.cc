#include "tune/ledger.h"

#include <algorithm>
#include <chrono>

#include "driver/tuned_schedules.h"

namespace tilery::tune {
namespace {

using records::Record;

Record record_of(Record::Kind kind, const Task& task, const Candidate& candidate, const std::string& device,
                 const KernelTime* time = nullptr) {
  return {kind,
          task.key,
          target_key(*task.kernel),
          task.name(),
          records::time_now(),
          candidate.steps,
          candidate.choices,
          candidate.estimate,
          time ? time->ratio : 1,
          time ? time->seconds / static_cast<double>(time->calls) : 0,
          device};
}

}  // namespace

const KernelTime* time_of(const Task& task, const VariantTime& time) {
  const auto found = std::ranges::find(time.kernels, task.name(), &KernelTime::kernel);
  return found == time.kernels.end() ? nullptr : &*found;
}

Ledger::Ledger(const Workbench& bench, const SearchOptions& options, Summary& summary)
    : options_(options), summary_(summary), writer_(options.db) {
  const records::Database database(options.db);
  for (const std::string& warning : database.warnings()) say(warning);
  if (const auto warning = database.warning_about_targets(driver::target_keys(bench.systems())))
    say(*warning);
  const std::optional<Learner> learner =
      options.search == Search::Guided ? std::optional(best_learner()) : std::nullopt;
  summary.learner = learner ? learner->name : "none";
  summary.target = bench.target_spelling();

  for (const driver::Kernel& kernel : bench.kernels()) {
    if (kernel.origin == driver::Kernel::Origin::Hand) {
      say(fmt::format("{} has a schedule of its own, so it is not tuned", kernel.reference.name));
      continue;
    }
    const auto rules = [&kernel](const loop::Chooser& chooser) { return kernel.apply_rules(chooser); };
    const std::string key = records::kernel_key(kernel.reference);
    // A search that resumes must not draw the same candidates again.
    const size_t known = database.about(key, target_key(kernel)).size();
    const uint64_t seed = std::hash<std::string>()(fmt::format("{} {} {}", key, options.seed, known));
    resume(tasks_.emplace_back(Task{&kernel, key, KernelSearch(rules, learner, seed)}), database);
  }
  if (summary.resumed > 0) say(fmt::format("resuming from {} records", summary.resumed));
}

void Ledger::resume(Task& task, const records::Database& database) {
  const std::string target = target_key(*task.kernel);
  task.winner = &task.search.by_default();
  for (const Record& record : database.about(task.key, target)) {
    Candidate& candidate = task.search.remember(record);
    if (&record == database.winner(task.key, target) && !candidate.failure) task.winner = &candidate;
    ++summary_.resumed;
  }
}

Variant Ledger::winners() {
  Variant variant;
  for (Task& task : tasks_) {
    if (task.winner != &task.search.by_default()) variant.emplace_back(&task, task.winner);
  }
  return variant;
}

void Ledger::add_trials(const Variant& variant, const VariantTime& time, const std::string& device) {
  std::vector<Record> trials;
  for (const auto& [task, candidate] : variant) {
    const KernelTime* measured = time_of(*task, time);
    if (!measured) continue;
    candidate->ratios.push_back(measured->ratio);
    trials.push_back(record_of(Record::Kind::Trial, *task, *candidate, device, measured));
  }
  writer_.append(trials);
  summary_.trials += std::ssize(trials);
}

void Ledger::add_failure(Task& task, Candidate& candidate, const records::Failure& failure,
                         const std::string& device) {
  candidate.failure = failure;
  if (task.winner == &candidate) task.winner = &task.search.by_default();
  Record record = record_of(Record::Kind::Failure, task, candidate, device);
  record.failure = failure;
  writer_.append({&record, 1});
  ++summary_.failures;
  say(fmt::format("a candidate for {} failed at the stage '{}': {}", task.name(), failure.stage,
                  failure.message.substr(0, failure.message.find('\n'))));
}

void Ledger::crown(const Variant& variant, const VariantTime& time, const std::string& device) {
  std::vector<Record> verdicts;
  for (const auto& [task, candidate] : variant) {
    const Candidate* by_default = &task->search.by_default();
    if (task->winner != by_default)
      verdicts.push_back(record_of(Record::Kind::Withdrawn, *task, *task->winner, device));
    if (candidate != by_default)
      verdicts.push_back(record_of(Record::Kind::Winner, *task, *candidate, device, time_of(*task, time)));
    task->winner = candidate;
  }
  writer_.append(verdicts);
}

void Ledger::say(std::string_view message) const {
  if (options_.on_message) options_.on_message(message);
}

}  // namespace tilery::tune
