#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilery::tune {

// How far a search has come. A speed-up is the default's time over the tuned one.
struct Summary {
  struct Kernel {
    std::string name;
    double share;  // of the default's time
    double speedup;
    int64_t candidates;  // those of earlier searches too
  };
  struct Moment {
    double seconds;
    double speedup;
    double in_sight;
  };

  std::string target;  // as `compile` takes it
  std::string learner;
  double budget = 0;
  double seconds = 0;
  double default_ms = 0;
  double speedup = 1;   // of the whole model with the winners, as last measured
  double in_sight = 1;  // what the kernels' best candidates add up to, before they are confirmed
  int64_t trials = 0;   // these two count this search alone
  int64_t failures = 0;
  int64_t resumed = 0;  // records that it started from
  std::vector<Kernel> kernels;
  std::vector<Moment> history;
};

inline double percent(double speedup) { return 100 * (speedup - 1); }

// "gain 3.1% (4.0% in sight), 230 trials"
std::string progress_text(const Summary& summary);
std::string to_table(const Summary& summary);
std::string to_json(const Summary& summary);
// The gain over time.
std::string to_svg(const Summary& summary);

}  // namespace tilery::tune
