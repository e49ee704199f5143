// vta_config.json, and a design's name.
#include "fuzz/harness.h"
#include "runtime/vta/config_file.h"

void tilery::fuzz::try_input(std::string_view input) {
  namespace vta = runtime::vta;
  vta::Config config = input.starts_with('{') ? vta::parse_config(input) : vta::config_of_model(input);
  config.version = vta::Config().version;  // which a name lacks
  must_pass([&] { return vta::config_of_model(config.model()) == config; });
}
