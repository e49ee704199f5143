#pragma once

#include <deque>
#include <random>
#include <set>

#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "records/record.h"
#include "tune/learner.h"

namespace tilery::tune {

// A back end's rules, applied to one kernel.
using Rules = std::function<loop::Schedule(const loop::Chooser&)>;

struct Decision {
  std::string name;
  std::vector<loop::Option> options;
};

// One schedule of a kernel, and all that is known of it.
struct Candidate {
  records::Choices choices;
  std::vector<std::string> steps;
  double estimate = 1;
  std::vector<double> ratios;  // of its time to the default's
  std::optional<records::Failure> failure;
  std::vector<Decision> decisions;  // that led to it; empty until they are needed

  // The logarithm of its ratio, drawn towards zero while it has few measurements. Lower is better.
  double score() const;
};

// Proposes the schedules of one kernel. The candidates keep their addresses.
class KernelSearch {
 public:
  // Without a learner, every option of every decision is as likely as any other.
  KernelSearch(Rules rules, std::optional<Learner> learner, uint64_t seed);

  // Learns from an earlier measurement or failure, and does not propose its schedule as new.
  Candidate& remember(const records::Record& record);

  // One that has not been tried; with a failure, if the rules broke on it. Null if none was found.
  Candidate* propose();
  // A leader that may only have been lucky. Null if there is none.
  Candidate* doubtful_leader();

  Candidate& by_default() { return candidates_.front(); }
  Candidate& best();
  // These leave the default out.
  size_t tried() const { return candidates_.size() - 1; }
  size_t judged() const;  // those that were measured, or failed
  bool has_valid() const;

 private:
  // Options for some decisions, which are taken where they exist.
  struct Wish {
    records::Choices deviations;
    records::Choices expected;  // all the choices, if no decision depends on another
    double estimate;
  };

  Candidate realize(const loop::Chooser& chooser) const;
  Candidate realize(const records::Choices& wanted) const;
  Candidate* add_if_new(Candidate candidate);
  Candidate* propose_at_random();
  Candidate* propose_by_prediction();
  std::vector<Candidate*> leaders(size_t count);
  void add_neighbours(Candidate& parent, std::vector<Wish>& wishes);
  std::vector<float> predict(const std::vector<Wish>& wishes) const;

  Rules rules_;
  std::optional<Learner> learner_;
  std::mt19937_64 random_;
  std::deque<Candidate> candidates_;
  std::set<records::Choices> wished_;
};

}  // namespace tilery::tune
