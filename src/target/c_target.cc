#include "target/c_target.h"

#include <bit>

#include "support/error.h"
#include "target/features.h"

namespace tilery::target {
namespace {

// That of the widest element.
constexpr int64_t kLeastAlignment = 8;
constexpr int64_t kMostAlignment = 4096;

int64_t alignment_of(const Target& target, std::string_view option) {
  const int64_t bytes = target.get(option, kLeastAlignment);
  if (bytes > kMostAlignment || !std::has_single_bit(static_cast<uint64_t>(bytes)) || bytes < 1)
    throw invalid_input("the option '{}' must be a power of two up to {}, not {}", option, kMostAlignment,
                        bytes);
  return std::max(bytes, kLeastAlignment);
}

}  // namespace

CTarget c_target(const Target& target) {
  CTarget result{.workspace_alignment = alignment_of(target, "workspace-byte-alignment"),
                 .constants_alignment = alignment_of(target, "constants-byte-alignment")};
  if (arm_profile_of(target) != ArmProfile::Microcontroller) return result;
  Warnings problems;
  const auto features = features_of(target, problems);
  if (!problems.empty()) throw invalid_input("{}", problems.front());
  result.cortex_m = target.get<std::string>("mcpu");
  // It goes into a Makefile.
  if (result.cortex_m.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.+-") != std::string::npos)
    throw invalid_input("'{}' is not a CPU as GCC spells it", result.cortex_m);
  result.has_dsp = std::get<bool>(features.at("has_dsp"));
  result.has_mve = std::get<bool>(features.at("has_mve"));
  return result;
}

}  // namespace tilery::target
