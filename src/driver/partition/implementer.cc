#include "driver/partition/implementer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/external/loops.h"
#include "backend/external/toolchain.h"
#include "driver/modules.h"
#include "llvm/link.h"
#include "ops/view.h"
#include "support/digest.h"
#include "support/lists.h"
#include "support/suggest.h"
#include "support/text.h"

namespace tilery::driver {
namespace {

using api::backends::Region;
using api::backends::Source;
using graph::Values;
using Implementation = Implementer::Implementation;

constexpr size_t kMostOperatorsInName = 4;

// nvcc's code calls this, which the C library has only in its static part.
constexpr std::string_view kAtExit = R"(extern char __dso_handle __attribute__((visibility("hidden")));
int __cxa_atexit(void (*function)(void*), void* argument, void* library);
__attribute__((weak, visibility("hidden"))) int atexit(void (*function)(void)) {
  return __cxa_atexit((void (*)(void*))function, 0, &__dso_handle);
}
)";

std::string source_key(const Source& source) {
  return fmt::format("{} {}\n{}", source.format, source.flags, source.text);
}

std::string name_for(const Region& region, const std::string& backend) {
  std::vector<std::string> words{backend};
  for (const auto& match : region.matches) {
    for (const auto& node : match.nodes) {
      if (words.size() <= kMostOperatorsInName) add_once(words, node.op);
    }
  }
  return fmt::format("{}_{:012x}", fmt::join(words, "_"), digest(external::to_string(region)) >> 16U);
}

void require_function(const graph::ExternalCode& code, const std::string& name) {
  std::vector<std::string> defined;
  for (const auto& object : code.objects)
    defined = concatenated(defined, native::functions_in(bytes_of(*object)));
  if (!has(defined, name))
    throw invalid_input("its module does not define the function '{}'{}", name, suggestion(name, defined));
}

void check_layouts(const Implementation& made) {
  const std::vector<api::backends::Tensor> buffers = concatenated(made.region.inputs, made.region.outputs);
  for (const auto& [id, order] : made.module.layouts) {
    if (id < 0 || id >= std::ssize(buffers))
      throw invalid_input("it gives a layout to tensor {}, which is no input or output", id);
    if (!std::ranges::is_permutation(order, ops::axis_range(0, static_cast<int>(buffers[id].shape.size()))))
      throw invalid_input("{} is not an order of the axes of tensor {}", order, id);
  }
}

graph::TensorType type_of(const api::backends::Tensor& workspace, const graph::Shape& dims) {
  const std::optional<DType> dtype = dtype_named(workspace.dtype);
  if (!dtype) throw invalid_input("a workspace has the unknown type '{}'", workspace.dtype);
  graph::TensorType type{*dtype};
  for (const api::backends::Size& size : workspace.shape) {
    if (size.dim >= std::ssize(dims)) throw invalid_input("the region has no size {}", size.text());
    type.shape.push_back(size.is_fixed() ? size.fixed : dims[size.dim]);
  }
  graph::check_limits(type.shape);
  return type;
}

Values add_call(graph::Builder& g, const Implementation& made, const Values& inputs,
                std::vector<graph::TensorType> results, const graph::Shape& dims) {
  graph::External call{.function = made.module.function,
                       .results = std::move(results),
                       .dims = dims,
                       .backend = made.selected->backend.name,
                       .device = to_string(made.selected->device),
                       .code = made.code};
  for (const api::backends::Tensor& workspace : made.module.workspaces)
    call.workspaces.push_back(type_of(workspace, dims));
  return g.add_node(call, inputs);
}

template <class Body>
auto within(const std::string& place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

}  // namespace

std::shared_ptr<const std::string> ObjectCache::object_of(const Source& source, const native::Cpu& cpu) {
  std::unique_lock all(mutex_);
  Entry& entry = entries_[source_key(source)];
  all.unlock();
  const std::scoped_lock own(entry.mutex);
  if (!entry.object)
    entry.object = std::make_shared<const std::string>(external::compile_source(source, cpu));
  return entry.object;
}

uint64_t Implementation::digest() const {
  std::string text = fmt::format("{} {} {}", module.function, module.libraries, module.layouts);
  if (module.loops) text += module.loops->text;
  for (const Source& source : module.sources) text += source_key(source);
  for (const std::string& object : module.objects) text += object;
  return tilery::digest(text);
}

Implementer::Implementer(const target::System& system, Linkage linkage, std::shared_ptr<ObjectCache> objects)
    : system_(system),
      linkage_(std::move(linkage)),
      objects_(objects ? std::move(objects) : std::make_shared<ObjectCache>()) {}

Implementation& Implementer::implement(const graph::Dataflow& flow, const external::Area& area,
                                       const external::Selected& selected, const std::string& variant) {
  Region region = describe(flow, area).region;
  region.target = selected.target;
  region.variant = variant;
  region.function = linkage_.prefix + name_for(region, selected.backend.name);
  const std::string key = region.function + external::to_string(region);
  if (const auto known = implementations_.find(key); known != implementations_.end()) return known->second;

  Implementation made{&selected, std::move(region), {}, place_of(flow, area)};
  within(made.place, [&] {
    made.module = selected.backend.implement(made.region);
    if (made.module.function.empty()) made.module.function = made.region.function;
    check(made);
  });
  return implementations_[key] = std::move(made);
}

void Implementer::check(const Implementation& made) const {
  const api::backends::Module& module = made.module;
  check_layouts(made);
  require_identifier(module.function);
  for (const std::string& library : module.libraries) {
    if (!library.starts_with("lib") || library.find(".so") == std::string::npos ||
        library.find('/') != std::string::npos || printable(library) != library) {
      throw invalid_input("a library is given by its SONAME, such as 'libm.so.6', not as '{}'", library);
    }
  }
  if (!module.loops && linkage_.is_by_caller)
    throw unsupported("only a module of loops can be part of emitted C; call a function with `call_driver`");
  if (!module.loops) return;
  if (!module.workspaces.empty()) throw invalid_input("loops take no workspaces");
  if (made.selected->device != system_.listed.front())
    throw unsupported("a module of loops must be for the target's default device");
}

void Implementer::compile(Implementation& made) const {
  if (made.code) return;
  graph::ExternalCode code;
  within(made.place, [&] {
    if (linkage_.is_by_caller) return;
    code.libraries = made.module.libraries;
    for (const Source& source : made.module.sources)
      code.objects.push_back(objects_->object_of(source, system_.host.cpu));
    if (std::ranges::count(made.module.sources, "cu", &Source::format) > 0)
      code.objects.push_back(objects_->object_of({std::string(kAtExit)}, system_.host.cpu));
    for (const std::string& object : made.module.objects) {
      native::require_architecture(bytes_of(object), system_.host.cpu);
      code.objects.push_back(std::make_shared<const std::string>(object));
    }
    if (!made.module.loops) require_function(code, made.module.function);
  });
  made.code = std::make_shared<const graph::ExternalCode>(std::move(code));
}

graph::External Implementer::linked(graph::External call, const Implementation& made) const {
  call.backend = made.selected->backend.name;
  call.code = made.code;
  if (linkage_.is_by_caller) return call;
  // Here nobody has a handle to give.
  require_function(*made.code, call.function);
  const std::string driver = std::exchange(call.function, linkage_.prefix + "call_" + call.function);
  const Source caller{
      fmt::format("int {0}(void* const*, const void*, void*);\n"
                  "int {1}(void* const* buffers, const void* dims, const void* threads) {{ return "
                  "{0}(buffers, dims, 0); }}\n",
                  driver, call.function)};
  graph::ExternalCode code = *made.code;
  code.objects.push_back(objects_->object_of(caller, system_.host.cpu));
  call.code = std::make_shared<const graph::ExternalCode>(std::move(code));
  call.takes_handle = false;
  return call;
}

Values Implementer::add_loops(graph::Builder& g, const Implementation& made, const Values& inputs) const {
  const std::vector<std::string> sources = g.sources();
  const size_t first = g.graph().nodes.size();
  Values outputs = made.module.loops->emit(g, inputs);
  for (const auto& node : std::span(g.graph().nodes).subspan(first)) {
    node->sources = sources;
    if (const auto* call = node->op.as<graph::External>()) node->op = linked(*call, made);
  }
  g.set_sources(sources);
  return outputs;
}

graph::Emitter Implementer::emitter(const Implementation& made, const graph::Dataflow& flow,
                                    const external::Area& area) const {
  const auto order_of = [&made](size_t id, int rank) {
    const auto found = made.module.layouts.find(static_cast<int>(id));
    return found == made.module.layouts.end() ? ops::axis_range(0, rank) : found->second;
  };
  std::vector<graph::TensorType> results = types_of(flow.border_of(area.nodes).outputs);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].shape =
        ops::pick(results[i].shape, order_of(made.region.inputs.size() + i, results[i].rank()));

  return [=, this, &made, dims = describe(flow, area).dims](graph::Builder& g, Values inputs) {
    return within(made.place, [&] {
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = ops::transpose(g, inputs[i], order_of(i, inputs[i].rank()));
      Values outputs =
          made.module.loops ? add_loops(g, made, inputs) : add_call(g, made, inputs, results, dims);
      const auto text = [](const graph::TensorType& type) { return to_string(type); };
      if (types_of(outputs) != results)
        throw invalid_input("its loops give {}, but the region gives {}", comma_list(types_of(outputs), text),
                            comma_list(results, text));
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i] =
            ops::transpose(g, outputs[i], ops::inverse_of(order_of(inputs.size() + i, outputs[i].rank())));
      return outputs;
    });
  };
}

}  // namespace tilery::driver
