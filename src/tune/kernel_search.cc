#include "tune/kernel_search.h"

#include <algorithm>
#include <cmath>

#include "tune/job.h"

namespace tilery::tune {
namespace {

constexpr size_t kAttempts = 12;
constexpr size_t kParents = 3;
constexpr size_t kDoubleChanges = 48;
constexpr size_t kMeasurementsOfLeader = 3;
// Before this many trials, the rules' ranking is all there is to go by.
constexpr size_t kTrialsByRanking = 4;
constexpr double kShareAtRandom = 0.05;
// All these are in logarithms of ratios.
constexpr double kLeastLead = 0.005;
constexpr double kCuriosity = 0.02;
constexpr double kWorstWorthLearning = 0.5;
// The rules' estimates are about one block of a kernel, and are surer than they should be.
constexpr double kTrustInEstimates = 0.5;

double mean_log(const std::vector<double>& ratios) {
  double sum = 0;
  for (const double ratio : ratios) sum += std::log(ratio);
  return ratios.empty() ? 0 : sum / static_cast<double>(ratios.size());
}

double prior(double estimate) {
  return std::min(kTrustInEstimates * std::log(estimate), kWorstWorthLearning);
}

// The first if there is none with those values.
size_t position_of(const records::Choices& choices, const std::string& decision,
                   std::span<const loop::Option> options) {
  const auto chosen = choices.find(decision);
  if (chosen == choices.end()) return 0;
  return (std::ranges::find(options, chosen->second, &loop::Option::values) - options.begin()) %
         options.size();
}

double cost_of(const loop::Option& option) { return std::max(option.cost, 1e-9); }

}  // namespace

double Candidate::score() const {
  const auto count = static_cast<double>(ratios.size());
  return failure ? INFINITY : mean_log(ratios) * count / (count + 1);
}

KernelSearch::KernelSearch(Rules rules, std::optional<Learner> learner, uint64_t seed)
    : rules_(std::move(rules)), learner_(std::move(learner)), random_(seed) {
  candidates_.push_back(realize(records::Choices()));
}

Candidate KernelSearch::realize(const loop::Chooser& chooser) const {
  Candidate candidate;
  const auto noting = [&](const std::string& decision, std::span<const loop::Option> options) {
    const size_t position = chooser(decision, options);
    candidate.choices[decision] = options[position].values;
    candidate.estimate *= cost_of(options[position]) / cost_of(options[0]);
    candidate.decisions.push_back({decision, {options.begin(), options.end()}});
    return position;
  };
  try {
    candidate.steps = loop::to_lines(rules_(noting).trace());
  } catch (const Error& error) {
    candidate.failure = failure_at(stage::kSchedule, error);
  }
  return candidate;
}

Candidate KernelSearch::realize(const records::Choices& wanted) const {
  return realize([&](const std::string& decision, std::span<const loop::Option> options) {
    return position_of(wanted, decision, options);
  });
}

Candidate* KernelSearch::add_if_new(Candidate candidate) {
  const bool is_known = std::ranges::any_of(candidates_, [&](const Candidate& known) {
    return candidate.failure ? known.choices == candidate.choices : known.steps == candidate.steps;
  });
  return is_known ? nullptr : &candidates_.emplace_back(std::move(candidate));
}

Candidate& KernelSearch::remember(const records::Record& record) {
  // Where the rules broke there are no steps.
  const auto found = std::ranges::find_if(candidates_, [&](const Candidate& known) {
    return known.steps == record.schedule && (!known.steps.empty() || known.choices == record.choices);
  });
  Candidate& candidate =
      found != candidates_.end()
          ? *found
          : candidates_.emplace_back(Candidate{record.choices, record.schedule, record.estimate});
  if (&candidate == &by_default()) return candidate;
  if (record.kind == records::Record::Kind::Failure) candidate.failure = record.failure;
  if (record.kind == records::Record::Kind::Trial) candidate.ratios.push_back(record.ratio);
  return candidate;
}

size_t KernelSearch::judged() const {
  return std::ranges::count_if(candidates_,
                               [](const Candidate& c) { return c.failure || !c.ratios.empty(); });
}

bool KernelSearch::has_valid() const {
  return std::ranges::any_of(candidates_, [](const Candidate& c) { return !c.failure && !c.ratios.empty(); });
}

Candidate& KernelSearch::best() { return *std::ranges::min_element(candidates_, {}, &Candidate::score); }

Candidate* KernelSearch::doubtful_leader() {
  Candidate& leader = best();
  return leader.score() < -kLeastLead && leader.ratios.size() < kMeasurementsOfLeader ? &leader : nullptr;
}

Candidate* KernelSearch::propose() {
  if (by_default().decisions.empty()) return nullptr;
  const bool explores = tried() >= kTrialsByRanking && std::bernoulli_distribution(kShareAtRandom)(random_);
  Candidate* predicted = learner_ && !explores ? propose_by_prediction() : nullptr;
  return predicted ? predicted : propose_at_random();
}

Candidate* KernelSearch::propose_at_random() {
  const auto any = [&](const std::string&, std::span<const loop::Option> options) {
    return random_() % options.size();
  };
  for (size_t attempt = 0; attempt < kAttempts; ++attempt) {
    if (Candidate* added = add_if_new(realize(any))) return added;
  }
  return nullptr;
}

std::vector<Candidate*> KernelSearch::leaders(size_t count) {
  std::vector<Candidate*> measured{&by_default()};
  for (Candidate& candidate : candidates_) {
    if (!candidate.failure && !candidate.ratios.empty()) measured.push_back(&candidate);
  }
  std::ranges::stable_sort(measured, {}, &Candidate::score);
  measured.resize(std::min(count, measured.size()));
  return measured;
}

// All that differ from the parent in one decision, and some that differ in two.
void KernelSearch::add_neighbours(Candidate& parent, std::vector<Wish>& wishes) {
  if (parent.decisions.empty()) parent.decisions = realize(parent.choices).decisions;
  if (parent.decisions.empty()) return;
  Wish same{{}, parent.choices, parent.estimate};
  for (const auto& [name, options] : parent.decisions) {
    if (const size_t taken = position_of(parent.choices, name, options); taken > 0)
      same.deviations[name] = options[taken].values;
  }
  const auto changed = [](Wish wish, const Decision& decision, size_t position) {
    const auto& [name, options] = decision;
    wish.estimate *= cost_of(options[position]) / cost_of(options[position_of(wish.expected, name, options)]);
    wish.deviations[name] = wish.expected[name] = options[position].values;
    if (position == 0) wish.deviations.erase(name);
    return wish;
  };
  const auto changed_at_random = [&](const Wish& wish) {
    const Decision& decision = parent.decisions[random_() % parent.decisions.size()];
    const size_t count = decision.options.size();
    // The lesser of two draws leans to the options that the rules rank first.
    return changed(wish, decision, std::min(random_() % count, random_() % count));
  };
  const auto add = [&](Wish wish) {
    if (wish.deviations != same.deviations && !wished_.contains(wish.deviations))
      wishes.push_back(std::move(wish));
  };
  for (const Decision& decision : parent.decisions) {
    for (size_t position = 0; position < decision.options.size(); ++position)
      add(changed(same, decision, position));
  }
  for (size_t i = 0; tried() >= kTrialsByRanking && i < kDoubleChanges; ++i)
    add(changed_at_random(changed_at_random(same)));
}

// The learner corrects the rules' estimates.
std::vector<float> KernelSearch::predict(const std::vector<Wish>& wishes) const {
  std::map<std::pair<std::string, size_t>, size_t> columns;
  for (const Candidate& candidate : candidates_) {
    for (const auto& [name, values] : candidate.choices) {
      for (size_t i = 0; i < values.size(); ++i) columns.try_emplace({name, i}, columns.size());
    }
  }
  const auto features_of = [&](const records::Choices& choices, double estimate) {
    std::vector<float> row(columns.size(), NAN);
    for (const auto& [name, values] : choices) {
      for (size_t i = 0; i < values.size(); ++i) {
        if (const auto column = columns.find({name, i}); column != columns.end())
          row[column->second] = std::asinh(static_cast<float>(values[i]));
      }
    }
    row.push_back(static_cast<float>(prior(estimate)));
    return row;
  };
  Features known, asked;
  std::vector<float> corrections;
  for (const Candidate& candidate : candidates_) {
    if (candidate.ratios.empty() && !candidate.failure && &candidate != &candidates_.front()) continue;
    const double seen =
        candidate.failure ? kWorstWorthLearning : std::min(mean_log(candidate.ratios), kWorstWorthLearning);
    known.push_back(features_of(candidate.choices, candidate.estimate));
    corrections.push_back(static_cast<float>(seen - prior(candidate.estimate)));
  }
  for (const Wish& wish : wishes) asked.push_back(features_of(wish.expected, wish.estimate));
  return learner_->predict(known, corrections, asked);
}

Candidate* KernelSearch::propose_by_prediction() {
  std::vector<Wish> wishes;
  for (Candidate* parent : leaders(kParents)) add_neighbours(*parent, wishes);
  if (wishes.empty()) return nullptr;
  const bool has_learnt = tried() >= kTrialsByRanking;
  const std::vector<float> corrections = has_learnt ? predict(wishes) : std::vector<float>(wishes.size());
  std::multimap<double, const Wish*> ranked;
  std::normal_distribution<double> curiosity(0, kCuriosity);
  for (size_t i = 0; i < wishes.size(); ++i)
    ranked.emplace(prior(wishes[i].estimate) + corrections[i] + (has_learnt ? curiosity(random_) : 0),
                   &wishes[i]);

  size_t attempts = 0;
  for (const auto& [score, wish] : ranked) {
    const auto is_expected = [&, wish = wish](const Candidate& known) {
      return known.choices == wish->expected;
    };
    if (!wished_.insert(wish->deviations).second || std::ranges::any_of(candidates_, is_expected)) continue;
    if (Candidate* added = add_if_new(realize(wish->deviations))) return added;
    if (++attempts == kAttempts) break;
  }
  return nullptr;
}

}  // namespace tilery::tune
