#include "target/complete.h"

#include <bit>

#include "llvm/cpu.h"
#include "runtime/cpu_features.h"
#include "runtime/gpu/gpu.h"
#include "runtime/vta/config_file.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/architecture.h"
#include "target/features.h"
#include "target/gpu_target.h"

namespace tilery::target {
namespace {

using Strings = std::vector<std::string>;

void require_one_of(const Target& target, std::string_view option, const Strings& choices) {
  const auto* value = target.find<std::string>(option);
  if (value && !has(choices, *value))
    throw invalid_input("the option '{}' is '{}', but can only be {}", option, *value,
                        comma_list(choices, in_quotes));
}

void require_range(const Target& target, std::string_view option, int64_t least, int64_t most) {
  const auto* value = target.find<int64_t>(option);
  if (value && (*value < least || *value > most))
    throw invalid_input("the option '{}' must be from {} to {}, not {}", option, least, most, *value);
}

// Only a missing driver is no error: a target can be made on any machine.
bool can_ask_gpu(Target& target, int64_t index) {
  if (!is_gpu(target)) return false;
  try {
    if (runtime::gpus_of_kind(target.kind->name).empty()) return false;
  } catch (const Error&) {
    return false;
  }
  ask_gpu(target, index);
  return true;
}

// The option that names a GPU's generation.
void complete_generation(Target& target, const std::string& option, std::string_view prefix,
                         const std::string& guess, Warnings& warnings) {
  if (!target.attributes.contains(option)) can_ask_gpu(target, 0);
  if (target.attributes.try_emplace(option, guess).second)
    add_once(warnings, fmt::format("no {} device could be asked for its '{}', so it is {}", target.kind->name,
                                   option, guess));
  const auto value = target.get<std::string>(option);
  if (!value.starts_with(prefix))
    throw invalid_input("the option '{}' must begin with '{}', and '{}' does not", option, prefix, value);
}

// Options that were given stay.
void add_machine(Target& target, const runtime::Machine& machine) {
  const runtime::InstructionSet& offered = machine.instruction_set;
  auto& attributes = target.attributes;
  attributes.try_emplace("mtriple", std::string(architecture_named(offered.architecture).triple));
  Strings changes;
  // A CPU's name may promise features that a virtual machine or the system withholds.
  for (const std::string_view feature : runtime::testable_features(offered.architecture)) {
    if (!has(offered.features, feature)) changes.push_back("-" + std::string(feature));
  }
  for (const std::string& feature : offered.features) changes.push_back("+" + feature);
  attributes.insert_or_assign("mattr", concatenated(changes, target.get<Strings>("mattr")));
  const bool has_usable_length = std::has_single_bit(static_cast<uint64_t>(offered.vector_bits));
  for (const auto& [option, value] : {std::pair{"vector-width", has_usable_length ? offered.vector_bits : 0},
                                      {"num-cores", machine.cores},
                                      {"l1_cache_size_bytes", machine.l1_bytes},
                                      {"l2_cache_size_bytes", machine.l2_bytes}}) {
    if (value > 0) attributes.try_emplace(option, value);
  }
}

void ask_this_cpu(Target& target) {
  const runtime::Machine machine = runtime::this_machine();
  target.attributes.try_emplace("mtriple", native::host_triple());
  const auto triple = target.get<std::string>("mtriple");
  if (native::architecture_of(triple) != machine.instruction_set.architecture)
    throw invalid_input("this machine is {}, so it cannot describe '{}'",
                        machine.instruction_set.architecture, triple);
  const bool names_cpu = !target.attributes.try_emplace("mcpu", native::host_cpu_name()).second;
  const auto changes = target.get<Strings>("mattr");
  add_machine(target, machine);
  if (!names_cpu) return;
  target.attributes.erase("mattr");
  if (!changes.empty()) target.attributes.emplace("mattr", changes);
}

void ask_device(Target& target, Warnings& warnings) {
  if (target.kind->name == "llvm" && target.get<std::string>("mcpu") == "native") {
    target.attributes.erase("mcpu");
    target.attributes.try_emplace("from_device", int64_t{0});
  }
  if (!target.attributes.contains("from_device")) return;
  const auto index = target.get<int64_t>("from_device");
  target.attributes.erase("from_device");
  if (target.kind->name != "llvm") {
    if (!can_ask_gpu(target, index))
      add_once(warnings, fmt::format("there is no driver to ask {} devices, so the defaults are used",
                                     target.kind->name));
  } else if (index == 0) {
    ask_this_cpu(target);
  } else {
    throw invalid_input("there is no device cpu{}", index);
  }
}

void complete_llvm(Target& target) {
  if (!target.attributes.contains("mcpu")) target.attributes.try_emplace("mtriple", native::host_triple());
  require_one_of(target, "mfloat-abi", {"hard", "soft"});
  require_one_of(target, "jit", {"mcjit", "orcjit"});
  require_range(target, "num-cores", 1, 1 << 16);
  require_range(target, "vector-width", 0, 1 << 16);
  require_range(target, "l1_cache_size_bytes", 1 << 10, 1 << 30);
  require_range(target, "l2_cache_size_bytes", 1 << 10, 1 << 30);
}

// The model says all that the file does, so the target outlives the file.
void complete_vta(Target& target) {
  namespace vta = runtime::vta;
  const auto* path = target.find<std::string>("config");
  const std::string model = (path ? vta::read_config(*path) : vta::Config()).model();
  target.attributes.try_emplace("model", model);
  const auto given = target.get<std::string>("model");
  if (path && given != model)
    throw invalid_input("the model is '{}', but '{}' describes '{}'", given, *path, model);
  vta::config_of_model(given);
  target.attributes.erase("config");
}

void complete_keys(Target& target) {
  Strings keys = target.keys;
  if (arm_profile_of(target) != ArmProfile::None) keys.insert(keys.end(), {"arm_cpu", "cpu"});
  const bool were_given = !keys.empty();
  if (const auto* device = target.find<std::string>("device")) keys.push_back(*device);
  if (!were_given) keys = concatenated(keys, target.kind->default_keys);
  target.keys.clear();
  for (const std::string& key : keys) add_once(target.keys, key);
}

}  // namespace

Target complete(Target draft, Warnings& warnings) {
  // As TVM spells it.
  if (draft.kind->name == "ext_dev" && draft.get<std::string>("device") == "vta") {
    draft.kind = find_kind("vta");
    draft.attributes.erase("device");
  }
  if (draft.kind->name == "vta") complete_vta(draft);
  ask_device(draft, warnings);
  const std::string_view kind = draft.kind->name;
  if (kind == "llvm") complete_llvm(draft);
  if (kind == "cuda") complete_generation(draft, "arch", "sm_", kGuessedCudaArchitecture, warnings);
  if (kind == "rocm") {
    const std::string triple = "amdgcn-amd-amdhsa-hcc";
    complete_generation(draft, "mcpu", "gfx", "gfx900", warnings);
    draft.attributes.try_emplace("mtriple", triple);
    require_one_of(draft, "mtriple", {triple});
  }
  complete_keys(draft);
  for (const Option& option : draft.kind->options) {
    if (!option.default_value) continue;
    draft.attributes.try_emplace(std::string(option.name), option.type == Type::Bool
                                                               ? Value(*option.default_value != 0)
                                                               : Value(*option.default_value));
  }
  return draft;
}

Target target_for(const runtime::Machine& machine) {
  Target draft{find_kind("llvm")};
  add_machine(draft, machine);
  Warnings none;
  return complete(std::move(draft), none);
}

}  // namespace tilery::target
