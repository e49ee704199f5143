#include "target/features.h"

#include <fmt/core.h>

#include "llvm/cpu.h"
#include "support/lists.h"
#include "support/suggest.h"
#include "support/text.h"
#include "target/subtarget.h"

namespace tilery::target {
namespace {

using Features = std::map<std::string, Value>;
using Strings = std::vector<std::string>;

// True if LLVM reports either of its names.
struct Source {
  const char* feature;
  std::string_view llvm_name;
  std::string_view other_llvm_name = {};
};

constexpr Source kArmSources[] = {{"has_asimd", "neon"},     {"has_dotprod", "dotprod"},
                                  {"has_matmul_i8", "i8mm"}, {"has_fp16_simd", "fullfp16"},
                                  {"has_sve", "sve"},        {"has_sme", "sme"}};
constexpr Source kX86Sources[] = {{"has_sse41", "sse4.1"},   {"has_sse42", "sse4.2"},
                                  {"has_avx", "avx"},        {"has_avx2", "avx2"},
                                  {"has_fma", "fma"},        {"has_f16c", "f16c"},
                                  {"has_avx512", "avx512f"}, {"has_vnni", "avx512vnni", "avxvnni"},
                                  {"has_amx", "amx-tile"}};
constexpr Source kRiscVSources[] = {
    {"has_float", "f"}, {"has_double", "d"}, {"has_rvv", "v"}, {"has_zfh", "zfh"}, {"has_zvfh", "zvfh"}};

struct Microcontroller {
  std::string_view name;
  bool has_dsp = false;
  bool has_mve = false;
};

constexpr Microcontroller kMicrocontrollers[] = {{"cortex-m0"},
                                                 {"cortex-m0plus"},
                                                 {"cortex-m1"},
                                                 {"cortex-m3"},
                                                 {"cortex-m23"},
                                                 {"cortex-m4", true},
                                                 {"cortex-m7", true},
                                                 {"cortex-m33", true},
                                                 {"cortex-m35p", true},
                                                 {"cortex-m52", true, true},
                                                 {"cortex-m55", true, true},
                                                 {"cortex-m85", true, true}};

// These are spelled for GCC, as in "cortex-m4+nodsp", and the kind `c` has them too, so they have a table.
void add_microcontroller(Features& features, const Target& target, Warnings& warnings) {
  const auto spelled = target.get<std::string>("mcpu");
  const std::vector<std::string_view> parts = split(spelled, "+");
  const auto changes = target.get<Strings>("mattr");
  const auto lacks = [&](const std::string& name) {
    return has(parts, "no" + name) || has(changes, "+no" + name) || has(changes, "-" + name);
  };
  Strings known;
  for (const Microcontroller& cpu : kMicrocontrollers) {
    known.emplace_back(cpu.name);
    if (cpu.name != parts[0]) continue;
    features["has_dsp"] = cpu.has_dsp && !lacks("dsp");
    features["has_mve"] = cpu.has_mve && !lacks("dsp") && !lacks("mve");
    if (target.kind->name != "llvm") return;
    for (const std::string& problem : subtarget_of(target).problems) add_once(warnings, problem);
    return;
  }
  add_once(warnings, fmt::format("there is no CPU '{}'{}", parts[0], suggestion(parts[0], known)));
}

void add_from_llvm(Features& features, const Target& target, Warnings& warnings) {
  const Subtarget subtarget = subtarget_of(target);
  for (const std::string& problem : subtarget.problems) add_once(warnings, problem);
  if (!subtarget.has_back_end) return;
  const std::string architecture = native::architecture_of(subtarget.triple);
  std::span<const Source> sources;
  if (architecture.starts_with("aarch64") || architecture.starts_with("arm")) {
    features["is_aarch64"] = architecture.starts_with("aarch64");
    sources = kArmSources;
  } else if (architecture == "x86_64" || architecture == "i386") {
    features["is_x86_64"] = architecture == "x86_64";
    sources = kX86Sources;
  } else if (architecture.starts_with("riscv")) {
    features["is_riscv64"] = architecture == "riscv64";
    sources = kRiscVSources;
  }
  for (const Source& source : sources)
    features[source.feature] =
        has(subtarget.features, source.llvm_name) || has(subtarget.features, source.other_llvm_name);
}

}  // namespace

ArmProfile arm_profile_of(const Target& target) {
  const std::string_view kind = target.kind->name;
  if ((kind == "llvm" || kind == "c") && target.get<std::string>("mcpu").starts_with("cortex-m"))
    return ArmProfile::Microcontroller;
  const auto triple = target.get<std::string>("mtriple");
  const bool is_arm =
      triple.starts_with("aarch64") || triple.starts_with("arm") || triple.starts_with("thumb");
  return kind == "llvm" && is_arm ? ArmProfile::Application : ArmProfile::None;
}

Features features_of(const Target& target, Warnings& warnings) {
  Features features;
  for (const auto& [name, value] : target.attributes) {
    if (name.starts_with(kFeaturePrefix)) features[name.substr(kFeaturePrefix.size())] = value;
  }
  if (arm_profile_of(target) == ArmProfile::Microcontroller) {
    add_microcontroller(features, target, warnings);
  } else if (target.kind->name == "llvm") {
    add_from_llvm(features, target, warnings);
  }
  if (target.host) features_of(*target.host, warnings);
  for (const Target& device : target.get<std::vector<Target>>("devices")) features_of(device, warnings);
  return features;
}

}  // namespace tilery::target
