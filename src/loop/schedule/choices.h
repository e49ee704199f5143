// The decisions that a schedule rule leaves open. Compiling takes the first option of each; tuning tries
// others.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace tilery::loop {

struct Option {
  std::vector<int64_t> values;  // what tells it from the others, such as a tile's sides
  double cost;                  // the rule's estimate, in any unit
};

// Given a decision's name, unique in the function, and its options from best to worst, returns a position.
using Chooser = std::function<size_t(const std::string& decision, std::span<const Option> options)>;

}  // namespace tilery::loop
