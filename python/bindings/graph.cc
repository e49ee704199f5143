// The part of the module _compiler that is tilery/graph.hpp.
#include "tilery/graph.hpp"

#include <nanobind/stl/variant.h>

#include "compiler.h"

namespace tilery::python {

void bind_graphs(nb::module_& module) {
  using namespace api;
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const te::Kernel&>())
      .def_static("from_path",
                  [](const nb::bytes& path, const CustomOperators& custom) {
                    return Graph::from_onnx(string_of(path), custom);
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& model, const CustomOperators& custom) {
                    return Graph::from_onnx_bytes(string_of(model), custom);
                  })
      .def("input_names", &Graph::input_names)
      .def("output_names", &Graph::output_names)
      .def("text", &Graph::text);
  nb::class_<Attribute>(module, "Attribute")
      .def("__init__",
           [](Attribute* self, Attribute::Variant value) { new (self) Attribute(std::move(value)); })
      .def("value", [](const Attribute& self) { return self.value; });
  nb::class_<Value>(module, "Value")
      .def("is_tensor", &Value::is_tensor)
      .def("dtype", &Value::dtype)
      .def("shape", &Value::shape);
  nb::class_<GraphBuilder>(module, "GraphBuilder")
      .def(nb::init<const std::string&>())
      .def("input", &GraphBuilder::input)
      .def("constant", &GraphBuilder::constant)
      .def("sizes", &GraphBuilder::sizes)
      .def("scalar", &GraphBuilder::scalar)
      .def("on_device", &GraphBuilder::on_device)
      .def("call_driver", &GraphBuilder::call_driver)
      .def("node",
           [](GraphBuilder& self, const std::string& type, const std::vector<std::optional<Value>>& inputs,
              const Attributes& attributes, const std::string& name, size_t outputs,
              const std::vector<Value>& captured) {
             return self.node(type, inputs, attributes, {name, outputs, captured});
           })
      .def("call", &GraphBuilder::call)
      .def("finish", &GraphBuilder::finish);
  module.def("operator_names", operator_names);
}

}  // namespace tilery::python
