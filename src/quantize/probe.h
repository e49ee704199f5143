#pragma once

#include <memory>

#include "quantize/samples.h"

namespace tilery::onnx {
struct ModelFile;
}
namespace tilery::runtime {
class Model;
}

namespace tilery::quantize {

// A model that is compiled for this CPU to give some of its inner tensors, which are float32 and distinct.
class Probe {
 public:
  Probe(const onnx::ModelFile& model, const std::vector<std::string>& tensors, const Samples& samples);

  std::vector<runtime::Tensor> run(size_t sample) const;

 private:
  const Samples& samples_;
  std::shared_ptr<const runtime::Model> model_;
};

std::span<const float> floats_of(const runtime::Tensor& tensor);

}  // namespace tilery::quantize
