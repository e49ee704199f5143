// Options that several commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::cli {

using Strings = std::vector<std::string>;

int64_t parse_size(std::string_view text);

// "4096", "32K" or "2MiB"
int64_t parse_bytes(std::string_view text);
// Turns such a size into its number.
CLI::Validator as_bytes();
// The same for "90s", "10m" or "2h".
CLI::Validator as_seconds();
CLI::Validator duration_within(double least, double most);

// An option that may be repeated, and that takes one value each time.
CLI::Option* add_repeated(CLI::App& app, const std::string& flag, const std::string& help,
                          const std::function<void(const Strings&)>& store);

// A repeated A,B.
void add_list(CLI::App& app, const std::string& flag, const std::string& help, Strings& items);

// A repeated NAME=VALUE. The name may itself hold '='.
template <class Value>
CLI::Option* add_bindings(CLI::App& app, const std::string& flag, const std::string& help,
                          std::map<std::string, Value>& bindings, Value (*parse)(std::string_view)) {
  return add_repeated(app, flag, help, [&bindings, flag, parse](const Strings& texts) {
    for (const std::string& text : texts) {
      try {
        const size_t sign = text.rfind('=');
        if (sign == std::string::npos) throw invalid_input("expected NAME=VALUE");
        if (!bindings.emplace(text.substr(0, sign), parse(text.substr(sign + 1))).second)
          throw invalid_input("the name is given twice");
      } catch (const Error& error) {
        throw CLI::ValidationError(fmt::format("{} {}", flag, printable(text)), error.what());
      }
    }
  });
}

void add_input_options(CLI::App& app, std::string& file, std::map<std::string, int64_t>& dims);
// Returns --remote.
CLI::Option* add_remote_options(CLI::App& app, RemoteOptions& remote);
void add_load_options(CLI::App& app, ModelToLoad& load);

}  // namespace tilery::cli
