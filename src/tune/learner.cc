#include "tune/learner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "support/error.h"
#include "support/lists.h"
#include "support/shared_library.h"

namespace tilery::tune {
namespace {

// The effect of each value that one feature takes.
using Curve = std::map<float, double>;

// Takes a smoothed part of the residuals into the curve of one column.
void fit_curve(Curve& curve, size_t column, const Features& known, std::vector<double>& residuals) {
  // Far from all that is known, this pulls an effect to zero.
  constexpr double kWeightOfZero = 1;
  constexpr double kWidth = 0.2;
  constexpr double kRate = 0.5;
  std::map<float, std::pair<double, double>> totals;  // the sum and the count at each value
  for (size_t i = 0; i < known.size(); ++i) {
    if (std::isnan(known[i][column])) continue;
    auto& [sum, count] = totals[known[i][column]];
    sum += residuals[i];
    ++count;
  }
  Curve change;
  for (auto& [value, effect] : curve) {
    double sum = 0;
    double weights = kWeightOfZero;
    for (const auto& [other, total] : totals) {
      const double weight = std::exp(-std::abs(value - other) / kWidth);
      sum += weight * total.first;
      weights += weight * total.second;
    }
    effect += change[value] = kRate * sum / weights;
  }
  for (size_t i = 0; i < known.size(); ++i) {
    if (!std::isnan(known[i][column])) residuals[i] -= change[known[i][column]];
  }
}

std::vector<float> predict_with_curves(const Features& known, const std::vector<float>& targets,
                                       const Features& asked) {
  constexpr int kSweeps = 8;
  std::vector<Curve> curves(known.front().size());
  for (const std::vector<float>& row : concatenated(known, asked)) {
    for (size_t column = 0; column < row.size(); ++column) {
      if (!std::isnan(row[column])) curves[column].try_emplace(row[column]);
    }
  }
  std::vector<double> residuals(targets.begin(), targets.end());
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t column = 0; column < curves.size(); ++column)
      fit_curve(curves[column], column, known, residuals);
  }
  std::vector<float> predictions;
  for (const std::vector<float>& row : asked) {
    double sum = 0;
    for (size_t column = 0; column < row.size(); ++column)
      sum += std::isnan(row[column]) ? 0 : curves[column][row[column]];
    predictions.push_back(static_cast<float>(sum));
  }
  return predictions;
}

// The part of XGBoost's C API that is used, which is the same from version 1.1 on.
struct XGBoost {
  using Handle = void*;
  template <class... Parameters>
  using Function = int(Parameters...);

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (library.find<Function<Arguments...>>(name)(arguments...) != 0)
      throw internal_error("{} failed: {}", name, library.find<const char*()>("XGBGetLastError")());
  }

  using Owned = std::unique_ptr<void, Function<Handle>*>;

  Owned matrix(const Features& rows) const {
    std::vector<float> flat;
    for (const std::vector<float>& row : rows) flat.insert(flat.end(), row.begin(), row.end());
    Handle handle = nullptr;
    call("XGDMatrixCreateFromMat_omp", flat.data(), uint64_t{rows.size()}, uint64_t{rows.front().size()}, NAN,
         &handle, 1);
    return {handle, library.find<Function<Handle>>("XGDMatrixFree")};
  }

  SharedLibrary library;
};

std::optional<XGBoost> open_xgboost() {
  const char* setting = std::getenv("TILERY_XGBOOST");
  const std::string chosen = setting ? setting : "";
  if (chosen == "off") return std::nullopt;
  if (!chosen.empty()) return XGBoost{{"XGBoost", {chosen}, "TILERY_XGBOOST must be its path, or 'off'"}};
  try {
    return XGBoost{{"XGBoost", {"libxgboost.so", "libxgboost.so.0"}, "it is optional"}};
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<float> predict_with_trees(const XGBoost& api, const Features& known,
                                      const std::vector<float>& targets, const Features& asked) {
  constexpr int kTrees = 24;

  const XGBoost::Owned training = api.matrix(known);
  api.call("XGDMatrixSetFloatInfo", training.get(), "label", targets.data(), uint64_t{targets.size()});
  XGBoost::Handle matrix = training.get();
  XGBoost::Handle handle = nullptr;
  api.call("XGBoosterCreate", &matrix, uint64_t{1}, &handle);
  const XGBoost::Owned booster(handle, api.library.find<XGBoost::Function<XGBoost::Handle>>("XGBoosterFree"));
  // One thread: a team of them would spin while candidates are timed.
  for (const auto& [name, value] : {std::pair("nthread", "1"),
                                    {"verbosity", "0"},
                                    {"tree_method", "exact"},
                                    {"max_depth", "3"},
                                    {"eta", "0.25"},
                                    {"base_score", "0"}}) {
    api.call("XGBoosterSetParam", handle, name, value);
  }
  for (int tree = 0; tree < kTrees; ++tree) api.call("XGBoosterUpdateOneIter", handle, tree, matrix);

  uint64_t count = 0;
  const float* predictions = nullptr;
  api.call("XGBoosterPredict", handle, api.matrix(asked).get(), 0, 0U, 0, &count, &predictions);
  TILERY_ASSERT(count == asked.size());
  return {predictions, predictions + count};
}

}  // namespace

Learner additive_model() { return {"additive model", predict_with_curves}; }

Learner best_learner() {
  const std::optional<XGBoost> api = open_xgboost();
  return api ? Learner{"XGBoost", std::bind_front(predict_with_trees, *api)} : additive_model();
}

}  // namespace tilery::tune
