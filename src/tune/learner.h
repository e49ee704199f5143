#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace tilery::tune {

// Rows of one length. NaN marks a feature that a row lacks.
using Features = std::vector<std::vector<float>>;

// Learns `targets` from `known`, and predicts one for each of `asked`.
struct Learner {
  std::string_view name;
  std::function<std::vector<float>(const Features& known, const std::vector<float>& targets,
                                   const Features& asked)>
      predict;
};

// A sum of one smooth curve for each feature.
Learner additive_model();
// Boosted trees if XGBoost's library can be opened, and otherwise the above. TILERY_XGBOOST may give the
// library's path, or "off".
Learner best_learner();

}  // namespace tilery::tune
