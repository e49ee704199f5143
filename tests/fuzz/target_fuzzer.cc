// A target's spelling: parsed, printed, and turned into what the code generators take.
#include "fuzz/harness.h"
#include "runtime/vta/config_file.h"
#include "target/parse.h"
#include "target/print.h"
#include "target/system.h"

// In place of the real one, so that no input has a file opened.
tilery::runtime::vta::Config tilery::runtime::vta::read_config(const std::filesystem::path&) { return {}; }

void tilery::fuzz::try_input(std::string_view input) {
  for (const target::Target& parsed : target::parse_variants(input)) {
    must_pass([&] { return to_json(target::parse(to_string(parsed))) == to_json(parsed); });
    may_refuse([&] { describe_as_json(parsed, {}); });
    may_refuse([&] { system_of(parsed); });
    may_refuse([&] { standalone_system(parsed); });
  }
}
