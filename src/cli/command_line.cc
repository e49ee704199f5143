#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "support/error.h"
#include "support/text.h"
#include "support/version.h"

namespace tilery::cli {
namespace {

enum ExitStatus { kSuccess = 0, kBadData = 1, kBadUsage = 2, kUnsupported = 3, kBug = 70 };

int fail(std::string_view program, ExitStatus status, std::string_view message) {
  std::cerr << program << (status == kBug ? ": internal error (a bug in Tilery): " : ": error: ") << message
            << '\n';
  return status;
}

ExitStatus status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel:
    case ErrorKind::InvalidInput: return kBadData;
    case ErrorKind::Unsupported: return kUnsupported;
    case ErrorKind::Internal: break;
  }
  return kBug;
}

}  // namespace

int run_command_line(int argc, char** argv, const Program& definition) {
  // A closed pipe or a file size limit should be a failed write, not a signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  const std::string program = definition.name;
  CLI::App app(definition.description, program);
  app.set_version_flag("--version", fmt::format("{} {}", program, version()));
  app.require_subcommand(0, 1);
  definition.add_commands(app);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      std::cerr << app.help();
      return kBadUsage;
    }
    return std::cout.flush() ? kSuccess : fail(program, kBadData, "cannot write to standard output");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(program, kBadUsage, printable(error.what()) + "\nRun with --help for the options.");
  } catch (const Error& error) {
    return fail(program, status_of(error.kind()), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(program, kBadData, printable(error.what()));
  } catch (const std::bad_alloc&) {
    return fail(program, kUnsupported, "out of memory");
  } catch (const std::exception& error) {
    return fail(program, kBug, printable(error.what()));
  }
}

}  // namespace tilery::cli
