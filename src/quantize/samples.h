#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace tilery::onnx {
struct GraphProto;
}

namespace tilery::quantize {

// By input name: samples, stacked along a new first axis or joined along the input's own.
using Calibration = std::map<std::string, runtime::Tensor>;
using InputShapes = std::map<std::string, std::vector<int64_t>>;

// Calibration data, checked against a model's inputs and cut into the inputs of single runs.
class Samples {
 public:
  Samples(const onnx::GraphProto& graph, const Calibration& calibration);

  size_t count() const { return count_; }
  const InputShapes& shapes() const { return shapes_; }
  runtime::Tensor at(const std::string& input, size_t sample) const;

 private:
  void expect_finite(const std::string& input) const;

  Calibration arrays_;
  InputShapes shapes_;
  size_t count_ = 0;
};

}  // namespace tilery::quantize
