// The decisions that a schedule rule leaves open. Compiling takes the first option of each; tuning tries
// others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "loop/ir.h"

namespace tilery::loop {

struct Option {
  std::vector<int64_t> values;  // what tells it from the others, such as a tile's sides
  double cost;                  // the rule's estimate, in any unit
};

// Given a decision's name, unique in the function, and its options from best to worst, returns a position.
using Chooser = std::function<size_t(const std::string& decision, std::span<const Option> options)>;

// One of the ranked candidates. `chooser` may be empty.
template <class Candidate, class Describe>
Candidate choose(const Chooser& chooser, const std::string& decision, const std::vector<Candidate>& ranked,
                 Describe describe) {
  if (!chooser || ranked.size() == 1) return ranked.front();
  std::vector<Option> options(ranked.size());
  std::ranges::transform(ranked, options.begin(), describe);
  return ranked.at(chooser(decision, options));
}

// A number that no cost model ranks.
int64_t choose_number(const Chooser& chooser, const std::string& decision, int64_t usual,
                      const std::vector<int64_t>& others);

inline constexpr int64_t kTypicalDimension = 128;

// A size to plan with: the value of a constant, and a middling one for what depends on dimensions.
double typical(const Expr& size);
double typical_count(std::span<const Axis> axes);

}  // namespace tilery::loop
