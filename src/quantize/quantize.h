// Turns a float32 ONNX model into one with QuantizeLinear and DequantizeLinear around its layers.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "quantize/samples.h"
#include "quantize/scales.h"

namespace tilery::quantize {

struct Options {
  Scales scales = Scales::PerChannel;
  std::vector<std::string> keep_float;  // the names of layers
  // As in driver::Progress. It may be empty.
  std::function<void(std::string_view step, double done)> progress;
};

struct LayerReport {
  std::string name;
  std::string op_type;
  bool is_quantized;
  // The relative RMS error of its result on the calibration data, with that of the layers before it.
  double error;
};

struct QuantizedModel {
  std::string contents;  // of an ONNX file, which needs no external data
  std::vector<LayerReport> layers;
};

// The model is an ONNX file, or its contents.
QuantizedModel quantize(const std::variant<std::filesystem::path, Bytes>& model,
                        const Calibration& calibration, const Options& options);

}  // namespace tilery::quantize
