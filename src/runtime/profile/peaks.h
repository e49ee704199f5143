#pragma once

#include <map>

#include "runtime/model.h"
#include "runtime/profile/notes.h"

namespace tilery::runtime {

// The best that a GPU does, or the CPU with the model's threads, for each second.
struct Peaks {
  double operations;  // on float32
  // By the size of what is read, since that decides which cache holds it.
  std::map<int64_t, double> bytes;
};

// Runs the artifact's two peak kernels, which takes about a second.
Peaks measure_peaks(const Model& model, const Notes& notes);
Peaks measure_gpu_peaks(const DeviceSet::Member& device, const Notes& notes);

}  // namespace tilery::runtime
