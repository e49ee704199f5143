// One line of a tuning database. docs/tuning.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "loop/ir.h"
#include "target/cpu_target.h"
#include "target/gpu_target.h"

namespace tilery::records {

inline constexpr int kRecordVersion = 1;

// Of a generalised function, whatever its name. Stored records depend on it, and so on the printed IR.
std::string kernel_key(loop::Function function);
// The CPU's name and cores, and a digest of all that schedules depend on.
std::string target_key(const target::CpuTarget& target);
std::string target_key(const target::GpuTarget& target);

// The option taken at each of a rule's decisions.
using Choices = std::map<std::string, std::vector<int64_t>>;

struct Failure {
  std::string stage;
  std::string message;
  std::string backtrace;
};

struct Record {
  enum class Kind {
    Trial,      // one measurement
    Failure,    // the schedule is not tried again
    Winner,     // the model was faster with it, so compiling uses it
    Withdrawn,  // it is no longer a winner
  };

  Kind kind = Kind::Trial;
  std::string kernel;
  std::string target;
  std::string name;                   // of the kernel, for people
  double time = 0;                    // in seconds since 1970
  std::vector<std::string> schedule;  // the trace
  Choices choices;
  double estimate = 1;  // of `ratio`, by the rule
  double ratio = 1;     // the kernel's time over that of its default schedule
  double seconds = 0;   // of one call
  std::string device;
  Failure failure;
};

// Without a line break. Every line begins with this.
std::string to_line(const Record& record);
inline constexpr std::string_view kLineStart = R"({"version":)";

// Throws Unsupported for another version, and InvalidInput for anything else that is no record.
Record parse_record(std::string_view line);

// For Record::time.
double time_now();

}  // namespace tilery::records
