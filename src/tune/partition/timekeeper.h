#pragma once

#include "records/database.h"
#include "tune/partition/region_bench.h"

namespace tilery::tune {

// A region or a model, on another back end or on Tilery's own kernels.
struct Trial {
  std::string key;
  std::vector<std::string> how;  // empty for Tilery's own kernels
  std::string name;              // for messages
  Job job;
  size_t repeats = 1;
};

struct Timing {
  std::optional<double> seconds;
  std::string failure;
};

// Knows the times of trials, from records or by having them measured.
class Timekeeper {
 public:
  // With no measurer it has only the records. Progress counts from 0 to 1 for each call of `measure`.
  Timekeeper(const RegionBench& bench, Measurer* measurer, driver::Progress progress);

  bool knows(const Trial& trial) const;
  // Another back end's time is its ratio, which was taken in turns, times the least of Tilery's own, since a
  // disturbance can outlast a measurement.
  Timing timing_of(const Trial& trial) const;
  // Those that it does not know. Throws if the machine that measures fails.
  void measure(std::span<const Trial> trials);

  int64_t measurements() const { return measurements_; }

 private:
  std::vector<const records::Record*> records_of(const std::string& key,
                                                 const std::vector<std::string>& how) const;
  Outcome next_outcome(double done);
  void check_device();
  void keep(const Trial& trial, const Outcome& outcome);

  const RegionBench& bench_;
  Measurer* measurer_;
  driver::Progress progress_;
  std::string target_;
  records::Database database_;
  std::optional<records::Writer> writer_;
  std::optional<double> timeout_;  // once the device is known to work
  int64_t measurements_ = 0;
};

}  // namespace tilery::tune
