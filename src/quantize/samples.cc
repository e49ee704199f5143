#include "quantize/samples.h"

#include <algorithm>
#include <cmath>

#include "driver/divergence.h"
#include "onnx/tensor_reader.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::quantize {
namespace {

using onnx::ValueInfoProto;
using runtime::Tensor;

std::vector<ValueInfoProto> inputs_of(const onnx::GraphProto& graph) {
  std::vector<ValueInfoProto> inputs = graph.inputs;
  std::erase_if(inputs, [&](const ValueInfoProto& input) {
    return std::ranges::count(graph.initializers, input.name, &onnx::KeyValue::first) > 0;
  });
  return inputs;
}

void expect_same_names(const std::vector<ValueInfoProto>& inputs, const Calibration& calibration) {
  const std::string taken =
      inputs.empty() ? "no inputs"
                     : comma_list(inputs, [](const ValueInfoProto& input) { return in_quotes(input.name); });
  if (calibration.empty())
    throw invalid_input("the calibration data has no arrays; the model takes {}", taken);
  for (const auto& [name, array] : calibration) {
    if (std::ranges::count(inputs, name, &ValueInfoProto::name) == 0)
      throw invalid_input("the calibration data has '{}', which is no input; the model takes {}", name,
                          taken);
  }
  for (const ValueInfoProto& input : inputs) {
    if (!calibration.contains(std::string(input.name)))
      throw invalid_input("the calibration data lacks the input '{}'", input.name);
  }
}

std::string declared_shape(const ValueInfoProto& input) {
  if (!input.shape) return "any shape";
  return "[" +
         comma_list(*input.shape,
                    [](const onnx::DimensionProto& axis) {
                      return axis.size ? std::to_string(*axis.size)
                                       : std::string(axis.name.empty() ? "?" : axis.name);
                    }) +
         "]";
}

std::vector<int64_t> shape_of_sample(const ValueInfoProto& input, const Tensor& array) {
  const auto mismatch = [&] {
    return invalid_input(
        "the calibration data for '{}' has the shape {}, which is not samples of {} stacked or joined along "
        "the first axis",
        input.name, shape_text(array.shape()), declared_shape(input));
  };
  std::vector<int64_t> shape(array.shape().begin(), array.shape().end());
  const bool is_stacked = !input.shape || shape.size() == input.shape->size() + 1;
  if (is_stacked ? shape.empty() : shape.size() != input.shape->size()) throw mismatch();
  if (is_stacked) {
    shape.erase(shape.begin());
  } else if (!shape.empty()) {
    const int64_t batch = input.shape->front().size.value_or(1);
    if (batch == 0 || shape[0] % batch != 0) throw mismatch();
    shape[0] = batch;
  }
  for (size_t axis = 0; input.shape && axis < shape.size(); ++axis) {
    if ((*input.shape)[axis].size.value_or(shape[axis]) != shape[axis]) throw mismatch();
  }
  return shape;
}

void expect_type_and_elements(const ValueInfoProto& input, const Tensor& array) {
  if (!input.is_known || input.is_sequence || input.is_optional)
    throw unsupported("the input '{}' is not a tensor, so it cannot be calibrated", input.name);
  if (array.bytes().empty()) {
    throw invalid_input("the calibration data for '{}' is empty: its shape is {}", input.name,
                        shape_text(array.shape()));
  }
  if (const DType wanted = onnx::dtype_from_onnx(input.elem_type); array.dtype() != wanted) {
    throw invalid_input("the calibration data for '{}' is {}, but the model takes {}", input.name,
                        name_of(array.dtype()), name_of(wanted));
  }
}

}  // namespace

Samples::Samples(const onnx::GraphProto& graph, const Calibration& calibration) : arrays_(calibration) {
  const std::vector<ValueInfoProto> inputs = inputs_of(graph);
  expect_same_names(inputs, calibration);
  for (const ValueInfoProto& input : inputs) {
    const std::string name(input.name);
    const Tensor& array = calibration.at(name);
    expect_type_and_elements(input, array);
    shapes_[name] = shape_of_sample(input, array);
    const size_t count = array.bytes().size() / runtime::byte_count(array.dtype(), shapes_[name]);
    if (count_ != 0 && count != count_) {
      throw invalid_input("the calibration data has {} samples for '{}', but {} for '{}'", count_,
                          inputs.front().name, count, name);
    }
    count_ = count;
    if (is_float(array.dtype())) expect_finite(name);
  }
}

Tensor Samples::at(const std::string& input, size_t sample) const {
  const Tensor& array = arrays_.at(input);
  return array.reinterpret(array.dtype(), shapes_.at(input), array.bytes().size() / count_ * sample);
}

void Samples::expect_finite(const std::string& input) const {
  for (size_t sample = 0; sample < count_; ++sample) {
    const Tensor tensor = at(input, sample);
    for (const double number : driver::numbers_of(tensor.dtype(), tensor.bytes())) {
      if (!std::isfinite(number))
        throw invalid_input("the calibration data for '{}' is not finite: sample {} holds {}", input, sample,
                            number);
    }
  }
}

}  // namespace tilery::quantize
