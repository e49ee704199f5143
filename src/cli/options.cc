#include "cli/options.h"

#include "support/duration.h"

#include <charconv>

namespace tilery::cli {
namespace {

template <class Number>
CLI::Validator as_number(Number (*parse)(std::string_view)) {
  const auto convert = [parse](std::string& text) -> std::string {
    try {
      text = fmt::format("{}", parse(text));
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  return {convert, ""};
}

}  // namespace

int64_t parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0)
    throw invalid_input("'{}' is not a size", text);
  return size;
}

int64_t parse_bytes(std::string_view text) {
  const size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = lower_case(text.substr(end));
  int shift = 0;
  for (const std::string letter : {"", "k", "m", "g", "t"}) {
    if (end > 0 && (unit == letter || unit == letter + "b" || unit == letter + "ib"))
      return std::min(parse_size(text.substr(0, end)), INT64_MAX >> shift) << shift;
    shift += 10;
  }
  throw invalid_input("'{}' is not a size such as 4096, 32K or 2MiB", text);
}

CLI::Validator as_bytes() { return as_number(parse_bytes); }
CLI::Validator as_seconds() { return as_number(parse_duration); }

// CLI::Range lets NaN through.
CLI::Validator duration_within(double least, double most) {
  const auto problem = [least, most](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= least && value <= most ? "" : fmt::format("{} is not from {} to {}", text, least, most);
  };
  return {problem, ""};
}

CLI::Option* add_repeated(CLI::App& app, const std::string& flag, const std::string& help,
                          const std::function<void(const Strings&)>& store) {
  return app.add_option_function<Strings>(flag, store, help)->allow_extra_args(false);
}

void add_list(CLI::App& app, const std::string& flag, const std::string& help, Strings& items) {
  add_repeated(app, flag, help, [&items](const Strings& lists) {
    for (const std::string& list : lists) {
      for (const std::string_view item : split(list, ",")) items.emplace_back(item);
    }
  })->type_name("A,B");
}

void add_input_options(CLI::App& app, std::string& file, std::map<std::string, int64_t>& dims) {
  auto* inputs =
      app.add_option("--inputs", file, "The inputs (default: seeded random ones)")->type_name("FILE.npz");
  add_bindings(app, "--dim", "The size of a dimension in the random inputs", dims, parse_size)
      ->type_name("NAME=N")
      ->excludes(inputs);
}

CLI::Option* add_remote_options(CLI::App& app, RemoteOptions& remote) {
  auto* address = app.add_option_function<std::string>(
                         "--remote", [&remote](const std::string& text) { remote.address = text; },
                         "Use another machine's `tilery-runner serve`")
                      ->type_name("exec:COMMAND|HOST:PORT");
  app.add_option("--key-file", remote.key_file, "The server's key, for TCP (default: $TILERY_KEY)")
      ->type_name("FILE")
      ->needs(address);
  app.add_option("--remote-timeout", remote.timeout, "Seconds to wait for a sign of life (default: 60)")
      ->transform(as_seconds())
      ->check(duration_within(1, 86'400))
      ->needs(address);
  return address;
}

void add_load_options(CLI::App& app, ModelToLoad& load) {
  runtime::LoadOptions& options = load.options;
  app.add_option("--threads", options.threads, "Threads to use (default: one for each core)")
      ->check(CLI::Range(1, runtime::ThreadPool::kMaxThreads));
  app.add_option_function<std::string>(
         "--weights", [&options](const std::string& path) { options.weights.file = path; },
         "The weights file, if the artifact was compiled with one")
      ->type_name("FILE");
  app.add_option("--device", options.device, "Where to run (default: the artifact's device)");
  app.add_flag_callback("--no-spin", [&options] { options.spin = false; }, "Let idle threads sleep at once");
  app.add_option("--variant", options.variant,
                 "Which of the artifact's variants (default: the best that can run)")
      ->type_name("NAME");
  add_remote_options(app, load.remote);
}

}  // namespace tilery::cli
