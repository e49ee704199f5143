#pragma once

#include <functional>

#include "runtime/model.h"
#include "runtime/profile/collector.h"
#include "runtime/profile/report.h"

namespace tilery::runtime {

struct ProfileOptions {
  static constexpr int kMostRuns = 1'000'000;

  int warmup = 3;
  int runs = 10;
  bool roofline = false;
  std::vector<Collector*> collectors;
  std::function<void()> poll;  // called between runs, and may throw to end the profiling
};

// One row for each call of a kernel.
Report profile(const Model& model, std::span<const TensorView> inputs, const ProfileOptions& options = {});

// Throws, listing the model's functions, unless this names its entry or one of its kernels.
void check_function_name(const Runnable& model, std::string_view function);

// The metrics of one call, which follows `options.warmup` calls of the same function. A kernel is measured
// where the model first calls it, on the data that it has there.
Metrics profile_function(const Model& model, std::string_view function, std::span<const TensorView> inputs,
                         const ProfileOptions& options);

}  // namespace tilery::runtime
