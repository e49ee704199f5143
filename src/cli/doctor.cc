#include "cli/doctor.h"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/gpu/gpu.h"
#include "runtime/machine.h"
#include "runtime/rpc/process.h"
#include "support/cache_folder.h"
#include "support/text.h"
#include "support/version.h"

namespace tilery::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace runtime;

// The first use of SYCL runs its compiler.
constexpr rpc::Seconds kPatience{300};

Json problem(const std::string& text) { return {{"problem", text}}; }

std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// In another process, since a broken installation may crash or hang, and that is when this is needed most.
Json examine(std::string_view subject, const std::function<Json()>& look) {
  File answer = File::in_memory("answer");
  auto examiner = rpc::Process::fork(SIGKILL, [&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);  // where some drivers print
    Json found;
    try {
      found = look();
    } catch (const Error& error) {
      found = problem(error.what());
    }
    answer.write(bytes_of(json_text(found)));
  });
  if (!examiner.ends_within(kPatience))
    return problem(fmt::format("the {} did not answer within {:g} s", subject, kPatience.count()));
  if (answer.size() > 0) return Json::parse(answer.contents());
  return problem(fmt::format("the {} is broken: a process that opened it {}", subject, examiner.ending()));
}

Json describe_devices(std::string_view kind) {
  Json devices = Json::array();
  for (const Gpu* gpu : gpus_of_kind(kind)) {
    const GpuProperties& properties = gpu->properties();
    devices.push_back({{"device", gpu->name()},
                       {"model", properties.name},
                       {"architecture", properties.architecture},
                       {"memory_bytes", properties.memory_bytes},
                       {"largest_buffer_bytes", properties.largest_buffer},
                       {"multiprocessors", properties.multiprocessors},
                       {"threads_per_block", properties.threads_per_block},
                       {"shared_bytes_per_block", properties.shared_bytes_per_block},
                       {"warp_size", properties.warp_size},
                       {"types", properties.types}});
  }
  if (devices.empty()) return problem("the driver is installed, but lists no device");
  return {{"devices", devices}};
}

Json findings(CompilerFinder find_compiler) {
  Json gpus = Json::object();
  for (const std::string_view kind : kGpuKinds) {
    Json& found = gpus[std::string(kind)];
    if (find_compiler)
      found["compiler"] = examine("compiler", [&] { return Json{{"name", find_compiler(kind)}}; });
    found["driver"] = examine("driver", [&] { return describe_devices(kind); });
  }
  const Machine machine = this_machine();
  return {{"version", 1},
          {"tilery", version()},
          {"cache", cache_folder().native()},
          {"cpu",
           {{"architecture", machine.instruction_set.architecture},
            {"features", machine.instruction_set.features},
            {"cores", machine.cores}}},
          {"gpus", gpus}};
}

std::string string_of(const Json& json) { return json.get<std::string>(); }

void print_device(const Json& device) {
  const auto number = [&](const char* key) { return device.at(key).get<int64_t>(); };
  const std::string architecture = device.at("architecture");
  print_row("  " + string_of(device.at("device")),
            string_of(device.at("model")) + (architecture.empty() ? "" : ", " + architecture));
  print_row("", fmt::format("{} of memory, in buffers of up to {}", size_text(number("memory_bytes")),
                            size_text(number("largest_buffer_bytes"))));
  if (number("threads_per_block") == 1) return;  // VTA, which has no threads and only its own types
  print_row("", fmt::format("blocks of {} threads with {} of shared memory", number("threads_per_block"),
                            size_text(number("shared_bytes_per_block"))));
  if (!device.at("types").empty())
    print_row("", "also computes in " + comma_list(device.at("types"), string_of));
}

void print_verdict(std::string_view label, const Json& part, const std::string& detail) {
  print_row(label, part.contains("problem") ? "no: " + string_of(part.at("problem")) : "yes" + detail);
}

void print(const Json& found) {
  const Json& cpu = found.at("cpu");
  print_row("tilery", string_of(found.at("tilery")));
  print_row("cache", string_of(found.at("cache")));
  print_row("cpu0", fmt::format("{}, {} usable cores", string_of(cpu.at("architecture")),
                                cpu.at("cores").get<int64_t>()));
  for (const auto& [kind, parts] : found.at("gpus").items()) {
    std::cout << '\n' << kind << '\n';
    if (const auto compiler = parts.find("compiler"); compiler != parts.end())
      print_verdict("  compiles", *compiler, ", with " + compiler->value("name", ""));
    print_verdict("  runs", parts.at("driver"), "");
    for (const Json& device : parts.at("driver").value("devices", Json::array())) print_device(device);
  }
}

}  // namespace

void print_row(std::string_view label, std::string_view text) {
  for (const std::string_view line : split(trimmed(text), "\n"))
    std::cout << fmt::format("{:<12} {}\n", std::exchange(label, ""), printable(line));
}

void doctor(CompilerFinder find_compiler, bool json) {
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, an examiner's ending would be lost
  const Json found = findings(find_compiler);
  if (json) {
    std::cout << json_text(found, 2) << '\n';
  } else {
    print(found);
  }
}

}  // namespace tilery::cli
