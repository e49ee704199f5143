#pragma once

#include "tune/summary.h"
#include "tune/workbench.h"

namespace tilery::tune {

enum class Search { Guided, Random };
// "guided" or "random"
Search parse_search(std::string_view name);

struct SearchOptions {
  std::filesystem::path db;
  double budget = 600;  // in seconds
  double spent = 0;     // of the budget, before the search starts
  // Either ends a kernel's search early. Both count the candidates that the database has already.
  std::optional<int64_t> trials;
  bool first_valid = false;
  Search search = Search::Guided;
  uint64_t seed = 0;
  std::optional<double> timeout;  // for a run, in seconds; by default it follows from the model's time

  // Any of these may be empty. `poll` may throw to end the search, and every finished record is then saved.
  std::function<void(const Summary&)> on_progress;
  std::function<void(std::string_view)> on_message;
  Poll poll;
};

// Searches for faster schedules of the model's kernels, and appends all that it learns to the database.
Summary tune(const Workbench& bench, Measurer& measurer, const SearchOptions& options);

}  // namespace tilery::tune
