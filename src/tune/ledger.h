#pragma once

#include "records/database.h"
#include "tune/kernel_search.h"
#include "tune/tuner.h"

namespace tilery::tune {

// One kernel that is being tuned.
struct Task {
  const driver::Kernel* kernel;
  std::string key;
  KernelSearch search;
  Candidate* winner = nullptr;  // the default's, until another wins
  double share = 0;             // of the model's time

  const std::string& name() const { return kernel->reference.name; }
};

// A candidate for each of some tasks.
using Variant = std::vector<std::pair<Task*, Candidate*>>;

// What is known of a model's kernels, and the database that it is read from and written to.
class Ledger {
 public:
  Ledger(const Workbench& bench, const SearchOptions& options, Summary& summary);

  std::deque<Task>& tasks() { return tasks_; }
  // Without the defaults.
  Variant winners();

  void add_trials(const Variant& variant, const VariantTime& time, const std::string& device);
  void add_failure(Task& task, Candidate& candidate, const records::Failure& failure,
                   const std::string& device);
  // Makes each candidate its task's winner.
  void crown(const Variant& variant, const VariantTime& time, const std::string& device);

  void say(std::string_view message) const;

 private:
  void resume(Task& task, const records::Database& database);

  const SearchOptions& options_;
  Summary& summary_;
  records::Writer writer_;
  std::deque<Task> tasks_;
};

// Null if the run never called the task's kernel.
const KernelTime* time_of(const Task& task, const VariantTime& time);

}  // namespace tilery::tune
