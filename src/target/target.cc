#include "target/target.h"

#include <unistd.h>

#include <charconv>
#include <map>
#include <span>

#include "runtime/cpu_count.h"
#include "runtime/cpu_features.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::target {
namespace {

// For a CPU that is only named. Too small a cache costs less than too large a one.
constexpr int64_t kTypicalL1 = 32 << 10;
constexpr int64_t kTypicalL2 = 512 << 10;
constexpr int kTypicalCores = 4;

Target from_cpu(native::Cpu cpu) {
  const std::string architecture = native::architecture_of(cpu.triple);
  const std::vector<std::string_view> testable = runtime::testable_features(architecture);
  std::erase_if(cpu.features, [&](const std::string& feature) { return !has(testable, feature); });

  // On AArch64, LLVM loads several broadcasts ahead of their use.
  Hardware hardware{16, 32, 3, kTypicalL1, kTypicalL2, kTypicalCores};
  if (architecture == "x86_64") {
    const bool has_avx512 = has(cpu.features, "avx512f");
    hardware.vector_bytes = has_avx512 ? 64 : has(cpu.features, "avx") ? 32 : 16;
    hardware.vector_registers = has_avx512 ? 32 : 16;
    hardware.spare_registers = has(cpu.features, "fma") ? 1 : 2;  // a product needs a register of its own
  }
  return {architecture, std::move(cpu), hardware};
}

void require_supported(const std::string& triple) {
  if (runtime::testable_features(native::architecture_of(triple)).empty()) {
    throw unsupported("cannot compile for '{}': the architectures are x86_64 and aarch64", triple);
  }
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

Target from_flags(std::span<const std::string> words) {
  std::map<std::string, std::string> flags{
      {"-mtriple", ""}, {"-mcpu", ""}, {"-mattr", ""}, {"-num-cores", ""}};
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const auto flag = flags.find(word.substr(0, equals));
    if (equals == std::string::npos || flag == flags.end()) {
      throw invalid_input("unknown target option '{}'; there are -mtriple=, -mcpu=, -mattr= and -num-cores=",
                          word);
    }
    flag->second = word.substr(equals + 1);
  }
  if (!flags["-mtriple"].empty()) require_supported(flags["-mtriple"]);
  Target target = from_cpu(native::find_cpu(flags["-mtriple"], flags["-mcpu"], split(flags["-mattr"], ",")));
  if (const std::string& cores = flags["-num-cores"]; !cores.empty()) {
    const auto [end, error] =
        std::from_chars(cores.data(), cores.data() + cores.size(), target.hardware.cores);
    if (error != std::errc() || end != cores.data() + cores.size() || target.hardware.cores < 1) {
      throw invalid_input("-num-cores must be a positive number, not '{}'", cores);
    }
  }
  return target;
}

}  // namespace

Target host() {
  native::Cpu cpu = native::host_cpu();
  require_supported(cpu.triple);
  Target target = from_cpu(std::move(cpu));
  Hardware& hardware = target.hardware;
  if (const int64_t size = sysconf(_SC_LEVEL1_DCACHE_SIZE); size > 0) hardware.l1_bytes = size;
  if (const int64_t size = sysconf(_SC_LEVEL2_CACHE_SIZE); size > 0) hardware.l2_bytes = size;
  hardware.cores = runtime::usable_cpu_count();
  return target;
}

Target parse(std::string_view spelling) {
  const std::vector<std::string> words = split(spelling, " \t\r\n");
  if (words.size() == 1 && words[0] == "cpu") return host();
  if (!words.empty() && words[0] == "llvm") return from_flags(std::span(words).subspan(1));
  throw unsupported(
      "cannot compile for the target '{}'; use 'cpu', or 'llvm' with flags such as -mcpu=haswell", spelling);
}

std::string describe(const Target& target) { return target.architecture + " " + target.cpu.name; }

}  // namespace tilery::target
