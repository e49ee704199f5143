#include "driver/report_plan.h"

#include <array>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "runtime/placement.h"
#include "support/lists.h"

namespace tilery::driver {

std::vector<KernelReport> report_kernels(const KernelSet& kernels, const plan::Program& program) {
  std::vector<KernelReport> reports;
  std::unordered_map<std::string, size_t> positions;
  for (const Kernel& kernel : kernels.kernels()) {
    positions[kernel.reference.name] = reports.size();
    KernelReport& report =
        reports.emplace_back(KernelReport{kernel.reference.name, {}, std::string(kernel.backend())});
    constexpr std::array kOrigins{"default", "tuned", "hand"};
    report.origin = kOrigins.at(static_cast<size_t>(kernel.origin));
    report.schedule = loop::to_lines(kernel.schedule->trace());
  }
  for_each_call(program.entries.front().scope, [&](const plan::KernelCall& call) {
    if (positions.try_emplace(call.symbol, reports.size()).second)
      reports.push_back({.name = call.symbol, .backend = call.backend, .origin = "external"});
    KernelReport& report = reports[positions.at(call.symbol)];
    report.nodes.insert(report.nodes.end(), call.nodes.begin(), call.nodes.end());
    add_once(report.devices, to_string(program.devices[call.device]));
    ++report.calls;
  });
  return reports;
}

std::vector<CopyReport> report_copies(const plan::Program& program) {
  const plan::Entry& entry = program.entries.front();
  const std::string caller = "caller";
  const auto place_of = [&](const plan::Tensor& tensor) { return to_string(program.devices[tensor.device]); };
  const auto is_on_gpu = [&](const plan::Tensor& tensor) { return !is_host(program.devices[tensor.device]); };
  std::vector<CopyReport> copies;
  const auto add = [&](const plan::Tensor& tensor, std::string from, std::string to,
                       std::vector<std::string> names) {
    const expr::Expr bytes = simplify(tensor.bytes());
    copies.push_back({std::move(from), std::move(to), std::move(names), to_string(bytes)});
  };
  for (const plan::Tensor& tensor : entry.tensors) {
    const auto* input = std::get_if<plan::Input>(&tensor.source);
    if (input && is_on_gpu(tensor))
      add(tensor, caller, place_of(tensor), {entry.inputs[input->position].name});
  }
  for_each_step(entry.scope, [&](const plan::Step& step) {
    const auto* transfer = std::get_if<plan::Transfer>(&step.action);
    if (!transfer) return;
    const plan::Tensor& copy = entry.tensors[transfer->to];
    add(copy, place_of(entry.tensors[transfer->from]), place_of(copy), transfer->nodes);
  });
  for (const auto& [name, id] : entry.outputs) {
    if (const plan::Tensor& tensor = entry.tensors[id]; is_on_gpu(tensor))
      add(tensor, place_of(tensor), caller, {name});
  }
  return copies;
}

}  // namespace tilery::driver
