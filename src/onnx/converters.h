// A converter says what one ONNX operator means, in the opset of the model, in terms of Tilery's operators.
#pragma once

#include <functional>
#include <map>

#include "onnx/node_reader.h"
#include "onnx/options.h"

namespace tilery::onnx {

using ConverterTable = std::map<std::string_view, Converter>;

// One family to a file.
ConverterTable attention_converters();
ConverterTable constant_converters();
ConverterTable elementwise_converters();
ConverterTable image_converters();
ConverterTable indexing_converters();
ConverterTable layer_converters();
ConverterTable microsoft_attention_converters();
ConverterTable microsoft_layer_converters();
ConverterTable normalization_converters();
ConverterTable pool_converters();
ConverterTable quantized_converters();
ConverterTable random_converters();
ConverterTable recurrent_converters();
ConverterTable reduction_converters();
ConverterTable signal_converters();
ConverterTable view_converters();

const ConverterTable& all_converters();

// Convolves (input, weights, optional bias) as the attributes of Conv say.
Value convolve(graph::Builder& g, NodeReader& node, const Values& inputs);

}  // namespace tilery::onnx
