#include "cli/measuring.h"

#include <iostream>

#include "cli/npz.h"
#include "runtime/rpc/handshake.h"
#include "support/subprocess.h"
#include "support/temporary_folder.h"
#include "tune/partition/partition.h"

namespace tilery::cli {
namespace {

namespace fs = std::filesystem;

// That of this program's environment, if there is one.
std::string find_python() {
  if (const char* chosen = std::getenv("TILERY_PYTHON")) return chosen;
  const fs::path own = fs::read_symlink("/proc/self/exe").parent_path();
  // A wheel that carries its libraries has its programs in lib/python3.N/site-packages/tilery.scripts.
  const fs::path python = (own.extension() == ".scripts" ? own / "../../../../bin" : own) / "python3";
  return is_program(python) ? python.lexically_normal().native() : "python3";
}

// The fleet leaves its times in the records.
driver::PartitionOptions partition_on_fleet(const std::string& model, driver::CompileOptions options,
                                            const Measuring& measuring) {
  const TemporaryFolder folder;
  if (options.db.empty()) options.db = folder.path() / "records.jsonl";
  const bool only_variants = options.partition.mode != driver::PartitionOptions::Mode::Measured;
  const std::vector<std::string> command =
      fleet_command(model, options, measuring, {{"only_variants", only_variants}});
  const fs::path python =
      command[0].find('/') == std::string::npos ? find_on_path(command[0]) : fs::absolute(command[0]);
  if (python.empty()) throw unsupported("--fleet needs Python with the packages tilery and distributed");
  const ProgramResult result = run_program(python, {command.begin() + 1, command.end()}, folder.path());
  std::cerr << result.output;
  if (!result.succeeded) throw invalid_input("the fleet could not measure the model ({})", result.ending);
  return tune::choose_partition(tune::RegionBench(fs::path(model), options), nullptr, setup_of(measuring),
                                {});
}

}  // namespace

tune::Setup setup_of(const Measuring& measuring) {
  tune::Setup setup{
      .remote = measuring.remote.address, .threads = measuring.threads, .sizes = measuring.sizes};
  if (setup.remote)
    setup.connection = {runtime::rpc::find_key(measuring.remote.key_file),
                        runtime::rpc::Seconds(measuring.remote.timeout)};
  if (measuring.inputs.empty()) return setup;
  for (NamedArray& array : read_npz(measuring.inputs)) setup.inputs[array.name] = std::move(array.tensor);
  return setup;
}

std::vector<std::string> fleet_command(const std::string& model, const driver::CompileOptions& options,
                                       const Measuring& measuring, nlohmann::json request) {
  request.update({{"folder", fs::current_path().native()},
                  {"model", model},
                  {"db", options.db.native()},
                  {"target", options.targets},
                  {"shapes", options.shapes},
                  {"dims", nlohmann::json::object()},
                  {"output_names", options.output_names},
                  {"winograd", options.winograd},
                  {"pins", options.pins},
                  {"ties", options.ties == ops::Ties::Up ? "up" : "even"},
                  {"at", measuring.sizes},
                  {"inputs", measuring.inputs},
                  {"threads", measuring.threads},
                  {"fleet", measuring.fleet},
                  {"fleet_devices", measuring.devices}});
  for (const auto& [name, range] : options.dims) request["dims"][name] = {range.min, range.max};
  return {find_python(), "-m", "tilery._fleet_command",
          request.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)};
}

driver::CompileOptions with_partition(const std::string& model, driver::CompileOptions options,
                                      const Measuring& measuring) {
  options.partition = measuring.fleet.empty()
                          ? tune::choose_partition(fs::path(model), options, setup_of(measuring))
                          : partition_on_fleet(model, options, measuring);
  return options;
}

}  // namespace tilery::cli
