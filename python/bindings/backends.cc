// Back ends that are written in Python. tilery/backends.py has the classes that cross here.
#include "compiler.h"
#include "tilery/graph.hpp"

namespace tilery::python {
namespace {

using namespace api::backends;

// More than the compiler takes, which then says so.
constexpr int kDeepestPattern = 100;
constexpr int kMostTerms = 20'000;

template <class T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

template <class... Arguments>
nb::object make_object(const char* type, const Arguments&... arguments) {
  return nb::module_::import_("tilery.backends").attr(type)(arguments...);
}

nb::object to_python(const Size& size) {
  return size.is_fixed() ? nb::cast(size.fixed) : nb::cast(size.text());
}
nb::object to_python(const Tensor& tensor);
nb::object to_python(const Node& node);
nb::object to_python(const Match& match);

template <class Item>
nb::object to_python(const std::vector<Item>& items) {
  nb::list list;
  for (const Item& item : items) list.append(to_python(item));
  return nb::tuple(list);
}

nb::object to_python(const Tensor& tensor) {
  return make_object("Tensor", tensor.dtype, to_python(tensor.shape), tensor.id, tensor.is_constant,
                     tensor.number);
}

nb::object to_python(const Node& node) {
  const nb::object attributes = nb::cast(node.attributes);
  attributes.attr("update")(node.real_attributes);
  return make_object("Node", node.op, attributes, to_python(node.inputs), to_python(node.output));
}

nb::object to_python(const Match& match) {
  const nb::dict tensors;
  for (const auto& [label, tensor] : match.tensors) tensors[nb::cast(label)] = to_python(tensor);
  return make_object("Match", match.rule, to_python(match.nodes), tensors);
}

nb::object to_python(const Region& region) {
  return make_object("Region", region.function, region.target, region.variant, to_python(region.matches),
                     to_python(region.inputs), to_python(region.outputs));
}

Pattern pattern_from(nb::handle given, int depth, int& terms) {
  Pattern pattern{static_cast<Pattern::Kind>(field<int>(given, "_kind")),
                  field<std::string>(given, "_op"),
                  {},
                  field<std::string>(given, "label")};
  if (depth == kDeepestPattern || ++terms > kMostTerms) return pattern;
  for (const nb::handle part : given.attr("_parts"))
    pattern.parts.push_back(pattern_from(part, depth + 1, terms));
  return pattern;
}

Module module_from(nb::handle given) {
  Module module{.objects = strings_of(given["objects"]),
                .function = nb::cast<std::string>(given["function"]),
                .libraries = nb::cast<std::vector<std::string>>(given["libraries"]),
                .layouts = nb::cast<std::map<int, std::vector<int>>>(given["layouts"])};
  for (const nb::handle source : given["sources"])
    module.sources.push_back({nb::cast<std::string>(source[0]), nb::cast<std::string>(source[1]),
                              nb::cast<std::vector<std::string>>(source[2])});
  for (const nb::handle workspace : given["workspaces"]) {
    Tensor& tensor = module.workspaces.emplace_back(Tensor{.dtype = nb::cast<std::string>(workspace[0])});
    for (const nb::handle size : workspace[1])
      tensor.shape.push_back({nb::cast<int64_t>(size[0]), nb::cast<int>(size[1])});
  }
  if (const nb::object loops = given["loops"]; !loops.is_none())
    module.loops = loops_of(nb::cast<const api::Graph&>(loops));
  return module;
}

// The compiler copies and drops these without the GIL. An exception becomes one of its errors, but an
// interrupt passes through.
template <class Argument, class Convert>
auto callback(nb::handle function, Convert convert) {
  using Function = std::function<decltype(convert(function))(const Argument&)>;
  if (function.is_none()) return Function();
  const std::shared_ptr<PyObject> kept(function.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire acquired;
    Py_DECREF(object);
  });
  return Function([kept, convert](const Argument& argument) {
    const nb::gil_scoped_acquire acquired;
    try {
      return convert(nb::handle(kept.get())(to_python(argument)));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      throw invalid_input("it raised {}", nb::cast<std::string>(make_object("_describe", error.value())));
    } catch (const std::exception& error) {
      throw invalid_input("what it returned cannot be used: {}", error.what());
    }
  });
}

}  // namespace

Backend backend_from(nb::handle given) {
  Backend backend{.name = field<std::string>(given, "name"),
                  .implement = callback<Region>(given.attr("_implement"), module_from),
                  .device = field<std::string>(given, "device"),
                  .merges = field<bool>(given, "merges"),
                  .first_valid = field<bool>(given, "first_valid")};
  if (!given.attr("variants").is_none())
    backend.variants = callback<Region>(
        given.attr("_variants"), [](nb::handle names) { return nb::cast<std::vector<std::string>>(names); });
  for (const nb::handle rule : given.attr("rules")) {
    int terms = 0;
    backend.rules.push_back({field<std::string>(rule, "name"), pattern_from(rule.attr("pattern"), 0, terms),
                             callback<Match>(rule.attr("accepts"), [](nb::handle answer) {
                               return static_cast<bool>(nb::bool_(answer));
                             })});
  }
  return backend;
}

}  // namespace tilery::python
