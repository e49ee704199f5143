#include "tune/job.h"

#include "support/backtrace.h"

namespace tilery::tune {

records::Failure failure_at(std::string stage, const Error& error) {
  return {std::move(stage), error.what(),
          error.backtrace().empty() ? current_backtrace() : std::string(error.backtrace())};
}

Outcome failed(const Job& job, std::string stage, const Error& error) {
  return {.id = job.id,
          .failure = failure_at(std::move(stage), error),
          .error_kind = static_cast<int64_t>(error.kind())};
}

}  // namespace tilery::tune
