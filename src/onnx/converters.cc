#include "onnx/converters.h"

#include <array>

#include "onnx/import.h"
#include "onnx/structured.h"

namespace tilery::onnx {
namespace {

struct Family {
  std::string_view title;
  ConverterTable (*converters)();
};

constexpr std::array kFamilies{
    Family{"Elementwise", elementwise_converters},
    Family{"Constants and shapes", constant_converters},
    Family{"Moving elements", view_converters},
    Family{"Indexing and sorting", indexing_converters},
    Family{"Products", layer_converters},
    Family{"Pools", pool_converters},
    Family{"Reductions and losses", reduction_converters},
    Family{"Normalisation", normalization_converters},
    Family{"Attention", attention_converters},
    Family{"Recurrent layers", recurrent_converters},
    Family{"Images and boxes", image_converters},
    Family{"Signals", signal_converters},
    Family{"Random numbers", random_converters},
    Family{"Quantisation", quantized_converters},
    Family{"ONNX Runtime's attention", microsoft_attention_converters},
    Family{"ONNX Runtime's layers", microsoft_layer_converters},
};

template <class Table>
OperatorFamily family_of(std::string_view title, const Table& table) {
  OperatorFamily family{title};
  for (const auto& [name, converter] : table) family.operators.push_back(name);
  return family;
}

}  // namespace

const ConverterTable& all_converters() {
  static const ConverterTable table = [] {
    ConverterTable all;
    for (const Family& family : kFamilies) all.merge(family.converters());
    return all;
  }();
  return table;
}

std::vector<OperatorFamily> supported_operators() {
  std::vector<OperatorFamily> families{family_of("Control flow", control_flow_converters()),
                                       family_of("Sequences and optionals", sequence_converters())};
  for (const Family& family : kFamilies) families.push_back(family_of(family.title, family.converters()));
  families.push_back(family_of("Preview", structured_attention_converters()));
  return families;
}

}  // namespace tilery::onnx
