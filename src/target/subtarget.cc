#include "target/subtarget.h"

#include <fmt/core.h>

#include "llvm/cpu.h"
#include "support/lists.h"
#include "support/suggest.h"
#include "support/text.h"
#include "target/architecture.h"

namespace tilery::target {
namespace {

using Strings = std::vector<std::string>;

std::string triple_with_cpu(const std::string& cpu) {
  for (const Architecture& architecture : architectures()) {
    std::string triple(architecture.triple);
    if (cpu != "generic" && native::has_back_end(triple) && has(native::cpu_names(triple), cpu))
      return triple;
  }
  return native::host_triple();
}

Strings every_cpu() {
  Strings names;
  for (const Architecture& architecture : architectures()) {
    const std::string triple(architecture.triple);
    if (!native::has_back_end(triple)) continue;
    for (const std::string& name : native::cpu_names(triple)) add_once(names, name);
  }
  return names;
}

// Empty if the change is "+" or "-" and a known name.
std::string problem_with(const std::string& change, const Strings& known, const std::string& architecture) {
  const bool is_signed = change.starts_with('+') || change.starts_with('-');
  const std::string name = change.substr(is_signed ? 1 : 0);
  if (has(known, name)) return is_signed ? "" : fmt::format("'{0}' has no sign; did you mean '+{0}'?", name);
  const bool is_negation = name.starts_with("no") && has(known, name.substr(2));
  return fmt::format(
      "LLVM {} knows no {} feature '{}'{}", native::llvm_major_version(), architecture, change,
      is_negation ? fmt::format("; did you mean '-{}'?", name.substr(2)) : suggestion(name, known));
}

// A Cortex-M is spelled for GCC, as in "cortex-m4+nodsp", and needs no triple.
Target as_llvm_spells_it(Target target) {
  const auto cpu = target.get<std::string>("mcpu");
  if (!cpu.starts_with("cortex-m")) return target;
  auto changes = target.get<Strings>("mattr");
  for (const std::string name : {"dsp", "mve"}) {
    if (std::erase(changes, "+no" + name) > 0 || has(split(cpu, "+"), "no" + name))
      changes.push_back("-" + name);
  }
  target.attributes["mattr"] = changes;
  target.attributes["mcpu"] = cpu.substr(0, cpu.find('+'));
  if (native::architecture_of(target.get<std::string>("mtriple")) != "arm")
    target.attributes["mtriple"] = std::string("thumb-none-eabi");
  return target;
}

}  // namespace

Subtarget subtarget_of(const Target& spelled, std::span<const std::string> assumed) {
  const Target target = as_llvm_spells_it(spelled);
  const auto wanted = target.get<std::string>("mcpu");
  const auto* triple = target.find<std::string>("mtriple");
  Subtarget result{triple ? *triple : triple_with_cpu(wanted)};
  const int version = native::llvm_major_version();
  result.has_back_end = native::has_back_end(result.triple);
  if (!result.has_back_end) {
    result.problems.push_back(
        fmt::format("LLVM {} has no back end for '{}'{}", version, result.triple,
                    suggestion(result.triple.substr(0, result.triple.find('-')), native::back_ends())));
    return result;
  }

  const std::string architecture = native::architecture_of(result.triple);
  result.cpu = native::baseline_cpu(result.triple);
  if (!wanted.empty() && wanted != "generic") {
    const Strings cpus = native::cpu_names(result.triple);
    if (has(cpus, wanted)) {
      result.cpu = wanted;
    } else {
      result.problems.push_back(fmt::format("LLVM {} knows no {}CPU '{}'{}", version,
                                            triple ? architecture + " " : "", wanted,
                                            suggestion(wanted, triple ? cpus : every_cpu())));
    }
  }

  Strings changes;
  for (const std::string& feature : assumed) changes.push_back("+" + feature);
  const Strings known = native::feature_names(result.triple);
  for (const std::string& change : target.get<Strings>("mattr")) {
    const std::string problem = problem_with(change, known, architecture);
    problem.empty() ? changes.push_back(change) : add_once(result.problems, problem);
  }
  result.features = native::features_of(result.triple, result.cpu, changes);
  return result;
}

}  // namespace tilery::target
