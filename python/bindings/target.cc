// The targets' part of the module _compiler. A target crosses as JSON.
#include "compiler.h"
#include "llvm/cpu.h"
#include "runtime/device.h"
#include "support/suggest.h"
#include "target/complete.h"
#include "target/parse.h"
#include "target/print.h"
#include "target/subtarget.h"
#include "target/tags.h"

namespace tilery::python {
namespace {

using namespace target;

nb::bytes describe_target(const nb::bytes& spelling) {
  return to_bytes(without_gil([text = view_of(spelling)] {
    Warnings warnings;
    const Target target = parse(text, &warnings);
    return describe_as_json(target, warnings);
  }));
}

nb::bytes describe_machine(const nb::bytes& architecture, const nb::list& features, int64_t vector_bits,
                           int64_t cores, int64_t l1_bytes, int64_t l2_bytes) {
  const runtime::Machine machine{
      {string_of(architecture), strings_of(features), vector_bits}, cores, l1_bytes, l2_bytes};
  return to_bytes(without_gil([&] { return to_json(target_for(machine)); }));
}

// Gives the list that `query` makes from the target as LLVM sees it; an empty one if LLVM lacks the back end.
template <class Query>
auto asking_llvm(Query query) {
  return [query](const nb::bytes& spelling) {
    return to_list(without_gil([&, text = view_of(spelling)] {
      const Target target = parse(text);
      if (target.kind->name != "llvm")
        throw invalid_input("LLVM describes the kind 'llvm', not '{}'", target.kind->name);
      const Subtarget subtarget = subtarget_of(target);
      return subtarget.has_back_end ? query(subtarget) : std::vector<std::string>();
    }));
  };
}

}  // namespace

void bind_targets(nb::module_& module) {
  module.def("describe_target", describe_target);
  module.def("describe_machine", describe_machine);
  module.def("target_of_device", [](const nb::bytes& name) {
    return to_bytes(without_gil([text = view_of(name)] {
      const auto& device = runtime::device_named(text).identity();
      return device.kind == "cpu"
                 ? std::string("cpu")
                 : to_json(parse(fmt::format("{} -from_device={}", device.kind, device.index)));
    }));
  });
  module.def("describe_kinds", [] { return to_bytes(describe_kinds_as_json()); });
  module.def("tag_names", [] { return to_list(tag_names()); });
  module.def("register_tag", [](const nb::bytes& name, const nb::bytes& spelling, bool may_replace) {
    without_gil(
        [&, tag = string_of(name), text = view_of(spelling)] { register_tag(tag, text, may_replace); });
  });
  module.def("suggestion", [](const nb::bytes& name, const nb::list& known) {
    return to_bytes(suggestion(view_of(name), strings_of(known)));
  });
  module.def("llvm_version", native::llvm_major_version);
  module.def("llvm_back_ends", [] { return to_list(native::back_ends()); });
  module.def("llvm_host_triple", [] { return to_bytes(native::host_triple()); });
  module.def("llvm_host_cpu", [] { return to_bytes(native::host_cpu_name()); });
  module.def("llvm_cpu_names", asking_llvm([](const Subtarget& of) { return native::cpu_names(of.triple); }));
  module.def("llvm_feature_names",
             asking_llvm([](const Subtarget& of) { return native::feature_names(of.triple); }));
  module.def("llvm_features", asking_llvm([](const Subtarget& of) { return of.features; }));
}

}  // namespace tilery::python
