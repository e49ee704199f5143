#include "tune/tuner.h"

#include <algorithm>
#include <cmath>

#include "runtime/timing.h"
#include "support/text.h"
#include "tune/ledger.h"

namespace tilery::tune {
namespace {

constexpr double kLongestBudget = 30 * 86'400;
constexpr int64_t kRoundsOfTrial = 4;
constexpr int64_t kRoundsOfConfirmation = 12;
// Winners are confirmed this many times along the way, so that a search that is killed leaves some.
constexpr double kConfirmations = 5;
constexpr double kTrialsPerConfirmation = 5;  // how long one takes
constexpr double kLargestReserve = 0.4;
constexpr double kShareOfRepeats = 0.3;
// A change must gain this much in its own kernel.
constexpr double kLeastGain = 0.01;
constexpr int kMostDeviceFailures = 5;

// No Error, so that it is not taken for a candidate's failure.
struct OutOfTime : std::exception {};

// The winners with some changes, which may be back to the default.
Variant changed(Variant winners, const Variant& changes) {
  for (const auto& change : changes) {
    std::erase_if(winners, [&](const auto& pair) { return pair.first == change.first; });
    if (change.second != &change.first->search.by_default()) winners.push_back(change);
  }
  return winners;
}

class Tuner {
 public:
  Tuner(const Workbench& bench, Measurer& measurer, const SearchOptions& options)
      : measurer_(measurer),
        options_(options),
        start_(runtime::wall_clock().now() - options.spent),
        summary_{.budget = options.budget},
        ledger_(bench, options, summary_),
        random_(options.seed) {}

  Summary run() && {
    profile();
    bool has_more = true;
    while (has_more && elapsed() < end_of_search()) {
      has_more = search_until(std::min(elapsed() + options_.budget / kConfirmations, end_of_search()));
      if (has_more && elapsed() + 2 * reserve() < options_.budget) confirm();
    }
    confirm();
    if (summary_.trials == 0 && has_more)
      ledger_.say("the budget ended before the first trial; give a larger one");
    note_progress();
    return std::move(summary_);
  }

 private:
  double elapsed() const { return runtime::wall_clock().now() - start_; }
  double reserve() const {
    return std::min(kTrialsPerConfirmation * seconds_per_trial_, kLargestReserve * options_.budget);
  }
  double end_of_search() const { return options_.budget - reserve(); }

  // Finds where the time goes, and what the database's winners are worth here.
  void profile() {
    const Outcome outcome = measure_now({}, kRoundsOfTrial);
    timeout_ = options_.timeout.value_or(timeout_for(outcome.by_default.seconds));
    seconds_per_trial_ = elapsed();
    for (Task& task : ledger_.tasks()) {
      const KernelTime* time = time_of(task, outcome.by_default);
      task.share = time ? time->seconds / outcome.by_default.seconds : 0;
    }
    if (const Variant winners = ledger_.winners(); !winners.empty()) {
      const Outcome known = measure_now({winners}, kRoundsOfConfirmation);
      if (!known.has_failed()) summary_.speedup = 1 / known.variants[0].ratio;
    }
    note_progress();
  }

  bool is_open(Task& task) const {
    return task.share > 0 && !(options_.first_valid && task.search.has_valid()) &&
           static_cast<int64_t>(task.search.tried()) < options_.trials.value_or(INT64_MAX);
  }

  Candidate* candidate_for(Task& task) {
    Candidate* doubtful = options_.first_valid ? nullptr : task.search.doubtful_leader();
    if (doubtful && std::bernoulli_distribution(kShareOfRepeats)(random_)) return doubtful;
    while (is_open(task)) {
      Candidate* candidate = task.search.propose();
      if (!candidate) break;
      if (!candidate->failure) return candidate;
      ledger_.add_failure(task, *candidate, *candidate->failure, "");
    }
    return doubtful;
  }

  // Each kernel in it adds to the time to build, so one with less than an even share is in fewer of them.
  // Empty if nothing is left to try.
  Variant next_variant() {
    std::vector<Task*> open;
    double largest = 0;
    for (Task& task : ledger_.tasks()) {
      if (task.share == 0 || finished_.contains(&task)) continue;
      open.push_back(&task);
      largest = std::max(largest, task.share);
    }
    const double even_share = std::min(largest, 1 / static_cast<double>(ledger_.tasks().size() + 1));
    Variant variant;
    for (Task* task : open) {
      if (!std::bernoulli_distribution(std::min(task->share / even_share, 1.0))(random_)) continue;
      if (Candidate* candidate = candidate_for(*task)) {
        variant.emplace_back(task, candidate);
      } else {
        finished_.insert(task);
      }
      poll();
    }
    return variant.empty() && !open.empty() ? next_variant() : variant;
  }

  // Returns whether there is more to try.
  bool search_until(double end) {
    bool has_more = true;
    while (true) {
      while (pending_.size() < measurer_.capacity() && elapsed() < end) {
        if (retries_.empty()) {
          retries_.push_back(next_variant());
          has_more = !retries_.front().empty();
        }
        const Variant variant = std::move(retries_.front());
        retries_.pop_front();
        if (variant.empty()) break;
        submit({variant}, kRoundsOfTrial);
      }
      if (pending_.empty()) return has_more || !retries_.empty();
      try {
        receive(options_.budget - reserve() / 2);
      } catch (const OutOfTime&) {
        measurer_.cancel();
        pending_.clear();
        return true;
      }
    }
  }

  // Keeps the best candidates only if the whole model is no slower with them than with the winners so far.
  void confirm() {
    Variant changes;
    for (Task& task : ledger_.tasks()) {
      Candidate& best = task.search.best();
      const bool is_default = &best == &task.search.by_default();
      if (task.share > 0 && best.score() < task.winner->score() - (is_default ? 0 : kLeastGain / 2))
        changes.emplace_back(&task, &best);
    }
    for (bool is_first = true; !changes.empty(); is_first = false) {
      const Variant before = ledger_.winners();
      std::vector<Variant> variants{changed(before, changes)};
      if (!before.empty()) variants.push_back(before);
      const Outcome outcome = measure_now(variants, kRoundsOfConfirmation);
      if (outcome.has_failed()) return;
      const VariantTime& with = outcome.variants.front();
      const VariantTime& without = before.empty() ? outcome.by_default : outcome.variants.back();

      // Those that lose in their own kernels are dropped, and the rest are measured together once more.
      Variant gainers = changes;
      std::erase_if(gainers, [&](const auto& change) {
        return time_of(*change.first, with)->ratio > time_of(*change.first, without)->ratio;
      });
      const bool is_final = gainers.empty() || gainers.size() == changes.size() || !is_first ||
                            elapsed() > options_.budget - reserve() / 3;
      const bool is_kept = is_final && !gainers.empty() && with.ratio <= without.ratio;
      if (is_kept) ledger_.crown(changes, with, outcome.device);
      summary_.speedup = 1 / (is_kept ? with : without).ratio;
      if (is_final && summary_.speedup < 1) withdraw_winners(outcome);
      note_progress();
      if (is_final) return;
      changes = std::move(gainers);
    }
  }

  // Earlier ones may only have been lucky. A later confirmation can bring them back.
  void withdraw_winners(const Outcome& outcome) {
    Variant defaults = ledger_.winners();
    for (auto& [task, candidate] : defaults) candidate = &task->search.by_default();
    ledger_.crown(defaults, outcome.by_default, outcome.device);
    summary_.speedup = 1;
  }

  // Nothing else may be under way. It is tried again for as long as only the device fails.
  Outcome measure_now(const std::vector<Variant>& variants, int64_t rounds) {
    while (true) {
      submit(variants, rounds);
      if (Outcome outcome = receive(INFINITY); outcome.failure.stage != stage::kDevice) return outcome;
    }
  }

  void submit(const std::vector<Variant>& variants, int64_t rounds) {
    Job job{next_id_++, {}, rounds, timeout_};
    for (const Variant& variant : variants) {
      std::vector<Assignment>& assignments = job.variants.emplace_back();
      for (const auto& [task, candidate] : variant) assignments.push_back({task->name(), candidate->steps});
    }
    pending_[job.id] = {variants, rounds == kRoundsOfTrial && !variants.empty(), elapsed()};
    measurer_.submit(job);
  }

  Outcome receive(double deadline) {
    Outcome outcome = measurer_.next([&] {
      poll();
      if (elapsed() > deadline) throw OutOfTime();
    });
    const Pending job = std::move(pending_.extract(outcome.id).mapped());
    // Ctrl-C reaches the children too, and that is no candidate's fault.
    if (outcome.has_failed()) poll();
    if (outcome.failure.stage == stage::kDevice) {
      survive_device(outcome, job);
    } else if (outcome.has_failed()) {
      for (const Variant& variant : job.variants) narrow_down(variant, outcome, job.variants.size() == 1);
    } else {
      device_failures_ = 0;
      summary_.default_ms = 1000 * outcome.by_default.seconds;
      if (job.is_trial) seconds_per_trial_ = (seconds_per_trial_ + elapsed() - job.start) / 2;
      for (size_t i = 0; i < job.variants.size(); ++i)
        ledger_.add_trials(job.variants[i], outcome.variants.at(i), outcome.device);
    }
    note_progress();
    return outcome;
  }

  struct Pending {
    std::vector<Variant> variants;
    bool is_trial;
    double start;
  };

  void survive_device(const Outcome& outcome, const Pending& job) {
    const Error error = outcome.error();
    const bool has_never_worked = summary_.default_ms == 0 && measurer_.capacity() == 1;
    if (has_never_worked || ++device_failures_ >= kMostDeviceFailures * measurer_.capacity())
      throw error.within("cannot measure the model with its default schedules");
    ledger_.say(
        fmt::format("the device '{}' failed, so its job is tried again: {}", outcome.device, error.what()));
    if (job.is_trial) retries_.push_back(job.variants.front());
  }

  // A failure is recorded once it is one candidate's. Until then the variant is halved. It `is_certain` to
  // have failed if it was the job's only one.
  void narrow_down(Variant variant, const Outcome& outcome, bool is_certain) {
    const auto is_culprit = [&](const auto& pair) { return pair.first->name() == outcome.culprit; };
    const auto culprit = variant.size() == 1 ? variant.begin() : std::ranges::find_if(variant, is_culprit);
    if (culprit != variant.end() && is_certain) {
      ledger_.add_failure(*culprit->first, *culprit->second, outcome.failure, outcome.device);
      variant.erase(culprit);
    } else if (variant.size() > 1) {
      const auto middle = variant.begin() + std::ssize(variant) / 2;
      retries_.emplace_back(middle, variant.end());
      variant.erase(middle, variant.end());
    }
    if (!variant.empty()) retries_.push_front(std::move(variant));
  }

  void poll() {
    if (options_.poll) options_.poll();
    summary_.seconds = elapsed();
    if (options_.on_progress) options_.on_progress(summary_);
  }

  void note_progress() {
    double saved = 0;
    summary_.kernels.clear();
    for (Task& task : ledger_.tasks()) {
      saved += task.share * (1 - std::exp(task.search.best().score()));
      const std::vector<double>& ratios = task.winner->ratios;
      summary_.kernels.push_back({task.name(), task.share,
                                  ratios.empty() ? 1 : 1 / runtime::Timings(ratios, 1).median,
                                  static_cast<int64_t>(task.search.judged())});
    }
    std::ranges::stable_sort(summary_.kernels, std::greater(), &Summary::Kernel::share);
    summary_.in_sight = 1 / std::max(1 - saved, 1e-3);
    summary_.history.push_back({elapsed(), summary_.speedup, summary_.in_sight});
    poll();
  }

  Measurer& measurer_;
  const SearchOptions& options_;
  double start_;
  Summary summary_;
  Ledger ledger_;
  std::mt19937_64 random_;
  std::set<const Task*> finished_;
  std::map<int64_t, Pending> pending_;
  std::deque<Variant> retries_;
  int64_t next_id_ = 0;
  size_t device_failures_ = 0;  // in a row
  double timeout_ = options_.timeout.value_or(kFirstTimeout);
  double seconds_per_trial_ = 0;
};

}  // namespace

Search parse_search(std::string_view name) {
  if (name != "guided" && name != "random")
    throw invalid_input("search must be 'guided' or 'random', not '{}'", name);
  return name == "guided" ? Search::Guided : Search::Random;
}

Summary tune(const Workbench& bench, Measurer& measurer, const SearchOptions& options) {
  if (!(options.budget > 0 && options.budget <= kLongestBudget))
    throw invalid_input("the budget must be positive, and at most 30 days");
  if (options.timeout && !(*options.timeout > 0 && *options.timeout <= kLongestBudget))
    throw invalid_input("the timeout must be positive, and at most 30 days");
  if (options.trials && *options.trials < 1) throw invalid_input("the number of trials must be positive");
  return Tuner(bench, measurer, options).run();
}

}  // namespace tilery::tune
