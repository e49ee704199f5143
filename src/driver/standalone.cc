#include "driver/standalone.h"

#include <algorithm>

#include <set>

#include "backend/c/backend.h"
#include "backend/c/printer.h"
#include "backend/c/spelling.h"
#include "driver/compilation.h"
#include "driver/constant_table.h"
#include "driver/host_program.h"
#include "driver/partition/implementer.h"
#include "driver/report_plan.h"
#include "loop/lower/simplify_loops.h"
#include "loop/lower/vectorize.h"
#include "loop/walk.h"
#include "plan/lower.h"
#include "plan/signature.h"
#include "plan/standalone.h"
#include "runtime/artifact.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/parse.h"

namespace tilery::driver {
namespace {

using plan::Pool;

// Code reaches its constants by 32-bit offsets, and C compilers take minutes over long arrays.
constexpr int64_t kMostConstantBytes = 1536 << 20;
constexpr int64_t kMostConstantBytesInC = 128 << 20;

// NAME.h must not hide a header that the code includes, nor NAME's symbols meet Tilery's.
constexpr auto kReservedNames = std::to_array<std::string_view>(
    {"alloca", "assert",  "ctype",  "endian",  "errno",  "features", "float",   "limits",
     "math",   "newlib",  "stdarg", "stdbool", "stddef", "stdint",   "stdio",   "stdlib",
     "string", "strings", "time",   "tilery",  "tly",    "arm_acle", "arm_mve", "arm_mve_types"});

void check_names(const StandaloneRequest& request) {
  if (request.name != symbol_prefix_for(request.name))
    throw invalid_input("'{}' cannot lead the names of files and C symbols; '{}' could", request.name,
                        symbol_prefix_for(request.name));
  std::set<std::string> seen;
  for (const Pool& pool : concatenated(request.pools, request.constant_pools)) {
    if (pool.name.empty() || pool.name != c::words_of(pool.name))
      throw invalid_input(
          "a pool's name has lower-case letters, digits and underscores within them, and '{}' does not",
          pool.name);
    if (!seen.insert(pool.name).second) throw invalid_input("two pools have the name '{}'", pool.name);
  }
}

// Identifiers after a prefix, which keeps them from being keywords or macros.
class Fields {
 public:
  std::string add(std::string_view name) {
    const std::string words = c::words_of(name).empty() ? "unnamed" : c::words_of(name);
    std::string field = words;
    for (int copy = 2; !taken_.insert(field).second; ++copy) field = fmt::format("{}_{}", words, copy);
    return field;
  }

 private:
  std::set<std::string> taken_;
};

std::vector<StandaloneModel::Port> ports_of(const std::vector<plan::NamedTensor>& tensors,
                                            const std::vector<runtime::TensorInfo>& infos,
                                            const plan::Entry& entry) {
  const plan::Bounds bounds(entry);
  Fields fields;
  std::vector<StandaloneModel::Port> ports;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const plan::Tensor& tensor = entry.tensors[tensors[i].tensor];
    ports.push_back(
        {infos[i], fields.add(infos[i].name), {}, bounds.most_bytes(tensor), has_fixed_shape(tensor)});
    for (const expr::Expr& size : tensor.shape) ports.back().largest_shape.push_back(bounds.most(size));
  }
  return ports;
}

bool computes_in_floats(const loop::Function& function) {
  const auto is_arithmetic = [](const expr::Expr& e) {
    const bool only_moves = e.op() == expr::Op::Select || e.op() == expr::Op::IfThenElse;
    return !only_moves &&
           (std::ranges::any_of(e.operands(), [](const expr::Expr& x) { return is_float(x.dtype()); }) ||
            (e.op() == expr::Op::Cast && is_float(e.dtype())));
  };
  bool found = false;
  for_each_stmt(function.body, [&](const loop::Stmt& stmt) {
    for (const expr::Expr& e : exprs_of(stmt)) found |= any_node(e, is_arithmetic);
  });
  return found;
}

ModulePtr code_of(loop::Function program, KernelSet& kernels, const ConstantTable& constants,
                  Journal& journal) {
  const target::System& system = kernels.system();
  if (system.c) {
    std::string declarations;
    for (size_t i = 0; i < constants.parts.size(); ++i)
      declarations +=
          fmt::format("extern const {} {}[];\n", c::type_name(constants.types[i]), constants.parts[i].name);
    c::lower_program(program);
    return source_module(c::print_program(program, kernels.host_functions(), declarations, *system.c), "c",
                         {program.name});
  }
  vectorize_loops(program.body);
  simplify_loops(program.body);
  // The kernels are its own business.
  const ModulePtr module = kernels.compile(journal, 1);
  module->parts.push_back({.contents = std::string(text_of(native::compile(program, system.host.cpu)))});
  module->functions = {program.name};
  return module;
}

}  // namespace

std::string symbol_prefix_for(std::string_view text) {
  const std::string words = c::words_of(text);
  if (words.empty()) return "model";
  return words[0] <= '9' || has(kReservedNames, words) ? c::words_of("model_" + words) : words;
}

Report Compilation::stand_alone(const StandaloneRequest& request, KernelPolicy policy,
                                StandaloneModel& model) const {
  Report report = report_;
  Journal journal(options_, report);
  const target::System& system = systems_.front();
  policy.prefix = request.name + "_";
  KernelSet kernels("kernels", system, policy);
  HostProgram host(graph_, groups_, kernels, *nominal_);
  kernels.schedule(journal, 0.1);
  kernels.lower(journal, 0.2);

  Weights weights("weight-kernels", {});
  ConstantTable constants(policy.prefix);
  host.connect(weights);
  const int64_t most_bytes = system.c ? kMostConstantBytesInC : kMostConstantBytes;
  const auto keep = [&](Bytes weight) {
    if (constants.bytes() + std::ssize(weight) > most_bytes)
      throw unsupported("the model has more than the {} of constants that {} can hold; compile an artifact",
                        size_text(most_bytes), system.c ? "C source" : "a library");
    return constants.add(weight);
  };
  const std::vector<int> indices = weights.write(host.weights_read(), keep, journal, 0.2, 0.5);
  const plan::Program program = std::move(host).finish(indices);
  const plan::Entry& entry = program.entries.front();

  model = {.name = request.name,
           .target = options_.targets.front(),
           .system = system,
           .constant_pools = request.constant_pools};
  model.alignment = system.c ? system.c->workspace_alignment : static_cast<int64_t>(kBufferAlignment);
  plan::StandaloneOptions lowering{policy.prefix + "invoke", {}, request.pools, model.alignment};
  for (const Module::Part& constant : constants.parts) lowering.constants.push_back(constant.name);
  const plan::Standalone standalone = lower_standalone(entry, lowering);
  constants.learn_uses(entry);
  constants.place(model.constant_pools, system.c ? system.c->constants_alignment : model.alignment);

  const runtime::Signature signature = signature_of(entry, dimensions_of(entry));
  model.dimensions = signature.dimensions;
  Fields dimension_fields;
  for (const runtime::Dimension& dimension : model.dimensions)
    model.dimension_fields.push_back(dimension_fields.add(dimension.name));
  model.inputs = ports_of(entry.inputs, signature.inputs, entry);
  model.outputs = ports_of(entry.outputs, signature.outputs, entry);
  model.pools = standalone.pools;
  model.devices = standalone.devices;
  model.libraries = kernels.libraries();
  if (request.is_for_vm && !model.devices.empty())
    throw unsupported("a driver's handle cannot pass through a shared library; use --emit c or static");
  model.live_bytes = standalone.live_bytes;
  model.scratch_bytes = standalone.scratch_bytes;
  model.messages = standalone.checks;
  model.constant_types = constants.types;
  for (const Kernel& kernel : kernels.kernels()) {
    if (computes_in_floats(kernel.reference)) model.float_kernels.push_back(kernel.reference.name);
  }
  model.has_integer_kernels = any_kernel(groups_, [](const passes::Group& kernel) {
    return std::ranges::any_of(
        kernel.nodes, [](const graph::Node* node) { return node->op.as<ops::Requantize>() != nullptr; });
  });

  report.variants = {system.host.variant};
  report.kernels = report_kernels(kernels, program);
  report.weight_bytes = constants.bytes();
  for (const Pool& pool : model.pools) report.arena_bytes += pool.size;

  model.module = code_of(standalone.function, kernels, constants, journal);
  model.constants_module = constants_module(std::move(constants.parts));
  model.module->import_module(model.constants_module);
  if (request.is_for_vm) {
    File file = File::in_memory("artifact");
    ArtifactWriter writer(file);
    const plan::LoweredProgram caller = plan::lower(program_calling(standalone, entry));
    writer.add_libraries(model.libraries);
    writer.add_variant(system.host.variant, caller.plan, {}, caller.notes);
    finish(writer, {signature});
    model.module->import_module(constants_module(
        {{policy.prefix + "artifact", file.contents(), std::string(runtime::kArtifactSection)}}));
  }
  return report;
}

StandaloneModel compile_standalone(const ModelSource& source, const CompileOptions& options,
                                   StandaloneRequest request) {
  if (options.weights_file) throw invalid_input("only an artifact can leave its weights out");
  const std::vector<target::Target> targets = target::parse_variants(options.targets.at(0));
  if (options.targets.size() > 1 || targets.size() > 1)
    throw invalid_input("only an artifact can have several variants; give one target");
  if (request.pools.empty()) request.pools = {{"ram"}};
  if (request.constant_pools.empty()) request.constant_pools = {{"flash"}};
  check_names(request);
  const target::System system = target::standalone_system(targets.front());
  if (request.is_for_vm && system.host.cpu.is_freestanding)
    throw unsupported("a shared library needs Linux; use --emit static");

  const Compilation compilation(source, options, {system}, {request.name + "_", system.c.has_value()});
  StandaloneModel model;
  Report report = compilation.with_records(
      [&](const KernelPolicy& policy) { return compilation.stand_alone(request, policy, model); });
  model.report = std::move(report);
  return model;
}

}  // namespace tilery::driver
