#pragma once

#include "tune/partition/region_bench.h"
#include "tune/partition/timekeeper.h"

namespace tilery::tune {

// One variant of a candidate.
struct Implementation {
  driver::Choice choice;
  Trial trial;
  std::string refusal;  // of its back end
};

// Times the variants of some candidates, each alone. A candidate is known by its position.
class VariantTimes {
 public:
  VariantTimes(const RegionBench& bench, const Setup& setup, Timekeeper& times)
      : bench_(bench),
        candidates_(bench.partitioner().candidates()),
        setup_(setup),
        times_(times),
        variants_(candidates_.size()) {}

  void add(size_t i);
  void measure();

  // None unless it was added.
  const std::vector<Implementation>& of(size_t i) const { return variants_[i]; }
  Timing timing_of(const Implementation& variant) const;
  // Null if none has a time.
  const Implementation* best_of(size_t i) const;
  // Once for equal candidates.
  void warn_of_failures(std::vector<std::string>& warnings) const;

 private:
  bool takes_first_valid(size_t i) const;

  const RegionBench& bench_;
  const std::vector<driver::Candidate>& candidates_;
  const Setup& setup_;
  Timekeeper& times_;
  std::vector<std::vector<Implementation>> variants_;
};

}  // namespace tilery::tune
