// The quantiser's part of the module _compiler.
#include "quantize.h"

#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "compiler.h"
#include "quantize/quantize.h"

namespace tilery::python {
namespace {

// The element type, the shape and the elements.
using Array = std::tuple<nb::bytes, std::vector<int64_t>, nb::bytes>;

runtime::Tensor tensor_of(const Array& array) {
  const auto& [dtype, shape, elements] = array;
  const runtime::Tensor tensor(dtype_named(view_of(dtype)).value(), shape);
  TILERY_ASSERT(tensor.bytes().size() == elements.size());
  std::ranges::copy(bytes_of(view_of(elements)), tensor.bytes().begin());
  return tensor;
}

// The model is the bytes of a file or of its path.
nb::tuple quantize_model(const nb::bytes& model, bool is_path, const std::map<std::string, Array>& arrays,
                         const std::string& scales, const std::vector<std::string>& keep_float) {
  std::variant<std::filesystem::path, Bytes> source = bytes_of(view_of(model));
  if (is_path) source = std::filesystem::path(string_of(model));
  quantize::Calibration calibration;
  for (const auto& [name, array] : arrays) calibration[name] = tensor_of(array);
  const quantize::QuantizedModel quantized = without_gil([&] {
    const auto poll = [](std::string_view, double) { check_signals(); };
    return quantize::quantize(source, calibration, {quantize::parse_scales(scales), keep_float, poll});
  });
  nb::list layers;
  for (const quantize::LayerReport& layer : quantized.layers)
    layers.append(nb::make_tuple(layer.name, layer.op_type, layer.is_quantized, layer.error));
  return nb::make_tuple(to_bytes(quantized.contents), layers);
}

void save_model(const nb::bytes& path, const nb::bytes& contents) {
  without_gil([name = string_of(path), text = view_of(contents)] { write_file(name, text); });
}

}  // namespace

void bind_quantizing(nb::module_& module) {
  module.def("quantize", quantize_model);
  module.def("write_file", save_model);
}

}  // namespace tilery::python
