#include "onnx/converters.h"

#include <algorithm>

#include "onnx/import.h"
#include "onnx/structured.h"

namespace tilery::onnx {

const ConverterTable& all_converters() {
  static const ConverterTable table = [] {
    ConverterTable all;
    for (auto family :
         {attention_converters, constant_converters, elementwise_converters, image_converters,
          indexing_converters, layer_converters, microsoft_attention_converters, microsoft_layer_converters,
          normalization_converters, pool_converters, quantized_converters, random_converters,
          recurrent_converters, reduction_converters, signal_converters, view_converters}) {
      all.merge(family());
    }
    return all;
  }();
  return table;
}

std::vector<std::string_view> supported_operators() {
  std::vector<std::string_view> names;
  for (const auto& [name, converter] : all_converters()) names.push_back(name);
  for (const auto& [name, converter] : structured_converters()) {
    if (!all_converters().contains(name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tilery::onnx
