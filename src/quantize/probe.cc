#include "quantize/probe.h"

#include "driver/compile.h"
#include "onnx/import.h"
#include "runtime/model.h"

namespace tilery::quantize {

Probe::Probe(const onnx::ModelFile& model, const std::vector<std::string>& tensors, const Samples& samples)
    : samples_(samples) {
  const driver::GraphSource source = [&](const onnx::ImportOptions& options) {
    return onnx::import_model(model, options);
  };
  File artifact = File::in_memory("calibration");
  // Winograd's algorithm would turn the zeros of a dead channel into noise.
  driver::compile(source, {.shapes = samples.shapes(), .output_names = tensors, .winograd = false}, artifact);
  model_ = std::make_shared<const runtime::Model>(std::make_shared<runtime::Artifact>(artifact));
}

std::vector<runtime::Tensor> Probe::run(size_t sample) const {
  std::vector<runtime::Tensor> inputs;
  for (const runtime::TensorInfo& input : model_->signature().inputs)
    inputs.push_back(samples_.at(input.name, sample));
  std::vector<runtime::TensorView> views;
  for (const runtime::Tensor& input : inputs) views.push_back(input.view());
  try {
    return model_->run(views);
  } catch (const Error& error) {
    throw error.within(fmt::format("calibration sample {}", sample));
  }
}

std::span<const float> floats_of(const runtime::Tensor& tensor) {
  TILERY_ASSERT(tensor.dtype() == DType::Float32);
  return {reinterpret_cast<const float*>(tensor.bytes().data()), tensor.bytes().size() / sizeof(float)};
}

}  // namespace tilery::quantize
