#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/doctor.h"
#include "support/text.h"
#include "target/complete.h"
#include "target/cpu_target.h"
#include "target/features.h"
#include "target/parse.h"
#include "target/print.h"
#include "target/system.h"
#include "target/tags.h"

namespace tilery::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace target;

void list_as_json() {
  Json tags = Json::object();
  for (const std::string& name : tag_names()) tags[name] = find_tag(name).value();
  std::cout << Json{{"version", 1}, {"kinds", Json::parse(describe_kinds_as_json())}, {"tags", tags}}.dump(2)
            << '\n';
}

void list() {
  const auto row = [](std::string_view name, std::string_view text) {
    std::cout << fmt::format("  {:<30} {}\n", name, text);
  };
  std::cout << "Kinds\n";
  for (const Kind& kind : kinds())
    row(kind.name, kind.has_code_generator ? "compiles" : "has no code generator");
  std::cout << "\nOther names\n";
  row("cpu", "this machine's CPU");
  row("portable", "every level of this architecture, or of that of -mtriple");
  std::cout << "\nTags\n";
  for (const std::string& name : tag_names()) row(name, find_tag(name).value());
  std::cout << "\n`tilery target NAME` explains one.\n";
}

// Or why there is none.
std::variant<System, std::string> code_for(const Target& target) {
  try {
    return system_of(target);
  } catch (const Error& error) {
    return error.what();
  }
}

Json to_explained_json(const Target& target, const Warnings& warnings) {
  Json json = Json::parse(describe_as_json(target, warnings));
  const auto code = code_for(target);
  if (const auto* system = std::get_if<System>(&code)) {
    const auto& [name, needs] = system->host.variant;
    json["variant"] = {{"name", name},
                       {"architecture", needs.architecture},
                       {"features", needs.features},
                       {"vector_bits", needs.vector_bits}};
  } else {
    json["refusal"] = std::get<std::string>(code);
  }
  return json;
}

void print_options(const Target& target) {
  std::vector<std::string_view> unset;
  for (const Option& option : target.kind->options) {
    const auto value = target.attributes.find(option.name);
    if (value == target.attributes.end()) {
      unset.push_back(option.name);
    } else {
      print_row("option", fmt::format("{}={}  ({})", option.name, to_string(value->second),
                                      option.effect.empty() ? "an annotation" : option.effect));
    }
  }
  std::erase_if(unset, [](std::string_view name) { return name == "keys" || name == "tag"; });
  print_row("not set", comma_list(unset, printable));
}

std::string describe(const runtime::vta::Config& config) {
  using enum runtime::vta::Memory;
  return fmt::format(
      "products of {0}x{1} by {1}x{1}; buffers of {2} inputs, {3} weights, {4} sums and {5} micro-ops",
      config.batch(), config.block(), config.depth(Input), config.depth(Weight), config.depth(Accumulator),
      config.depth(Uop));
}

void explain(const Target& target, Warnings& warnings) {
  print_row("target", to_string(target));
  print_row("kind", fmt::format("{}, device type {}", target.kind->name, target.device_type()));
  if (!target.keys.empty()) print_row("keys", comma_list(target.keys, printable));
  if (target.host) print_row("host", to_string(*target.host));
  print_options(target);
  std::vector<std::string> features;
  for (const auto& [name, value] : features_of(target, warnings)) {
    const bool* is_true = std::get_if<bool>(&value);
    if (!is_true || *is_true) features.push_back(is_true ? name : name + "=" + to_string(value));
  }
  if (!features.empty()) print_row("features", comma_list(features, printable));
  const auto code = code_for(target);
  const auto* system = std::get_if<System>(&code);
  if (!system) return print_row("compiles", "no: " + std::get<std::string>(code));
  print_row("variant", system->host.variant.name);
  for (const GpuTarget& gpu : system->gpus) {
    if (gpu.vta) {
      print_row("plans for", describe(gpu.vta->config));
      continue;
    }
    print_row("plans for",
              fmt::format("{}: {} multiprocessors, blocks of {} threads with {} of shared memory{}",
                          gpu.name(), gpu.multiprocessors, gpu.threads, size_text(gpu.shared_bytes),
                          gpu.has_tensor_cores ? ", tensor cores" : ""));
  }
  if (system->is_host_implied) return;
  const Hardware& hardware = system->host.hardware;
  print_row("needs", requirements_text(system->host.variant.needs));
  print_row("plans for",
            fmt::format("{} registers of {} bits, {} of L1, {} of L2, {} cores", hardware.vector_registers,
                        8 * hardware.vector_bytes, size_text(hardware.l1_bytes), size_text(hardware.l2_bytes),
                        hardware.cores));
}

}  // namespace

void explain_target(const TargetCommand& command) {
  if (!command.spelling && !command.remote.address) return command.json ? list_as_json() : list();
  Warnings warnings;
  const std::vector<Target> targets = command.spelling
                                          ? parse_variants(*command.spelling, &warnings)
                                          : std::vector{target_for(connect(command.remote)->machine())};
  if (command.json) {
    Json all = Json::array();
    for (const Target& target : targets) all.push_back(to_explained_json(target, warnings));
    std::cout << (all.size() == 1 ? all.front() : all).dump(2) << '\n';
    return;
  }
  for (const Target& target : targets) {
    if (&target != targets.data()) std::cout << '\n';
    explain(target, warnings);
  }
  for (const std::string& warning : warnings) std::cerr << "warning: " << printable(warning) << '\n';
}

}  // namespace tilery::cli
