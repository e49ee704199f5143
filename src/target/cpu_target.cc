#include "target/cpu_target.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/cpu_features.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/architecture.h"
#include "target/features.h"
#include "target/parse.h"
#include "target/subtarget.h"

namespace tilery::target {
namespace {

using Strings = std::vector<std::string>;

// For a CPU that is only named. Too small a cache costs less than too large a one.
constexpr int64_t kTypicalL1 = 32 << 10;
constexpr int64_t kTypicalL2 = 512 << 10;
constexpr int64_t kTypicalCores = 4;

constexpr int kNarrowestBits = 128;
// Buffers are aligned for vectors up to this size, and the rules plan for no wider ones.
constexpr int kWidestBits = 512;
constexpr int kLongestSveBits = 2048;
// A CPU without vectors keeps each lane in a register of its own.
constexpr Hardware kScalar{.vector_bytes = 8, .vector_registers = 16, .spare_registers = 1};

// Little-endian, as the weights are.
constexpr auto kStandaloneArchitectures =
    std::to_array<std::string_view>({"aarch64", "arm", "hexagon", "riscv32", "riscv64", "x86_64"});

// These do AVX-512's arithmetic no faster than AVX2's.
constexpr auto kHalfWidthCpus =
    std::to_array<std::string_view>({"znver4", "cannonlake", "icelake-client", "tigerlake", "rocketlake"});

// The vector instructions to use.
struct Vectors {
  std::string name;
  Hardware hardware;
  int required_bits = 0;
};

Error lacks_width(int bits, std::string_view reason) {
  return invalid_input("-vector-width={} {}", bits, reason);
}

Vectors x86_vectors(const Strings& features, int bits) {
  const bool has_avx512 = has(features, "avx512f");
  const int widest = has_avx512 ? 512 : has(features, "avx") ? 256 : 128;
  if (bits > widest) throw lacks_width(bits, fmt::format("is more than this CPU's {} bits", widest));
  if (bits == 0) bits = widest;
  const bool has_32_registers = has_avx512 && (bits == 512 || has(features, "avx512vl"));
  const char* name = has_avx512 ? "avx512" : has(features, "avx2") ? "avx2" : widest == 256 ? "avx" : "sse";
  // Without fused multiply-adds, a product needs a register of its own.
  return {name, {bits / 8, has_32_registers ? 32 : 16, has(features, "fma") ? 1 : 2}};
}

// SVE pays only where its vectors are longer than NEON's, and code for one length is wrong at another.
Vectors aarch64_vectors(Strings& features, int bits) {
  constexpr int kSpare = 3;  // LLVM loads several broadcasts ahead of their use
  if (bits > kNarrowestBits) {
    if (!has(features, "sve")) throw lacks_width(bits, "needs SVE; add -mattr=+sve");
    if (bits > kLongestSveBits) throw lacks_width(bits, "is longer than SVE allows");
    return {fmt::format("sve{}", bits), {std::min(bits, kWidestBits) / 8, 32, kSpare}, bits};
  }
  std::erase_if(features, [](const std::string& feature) { return feature.starts_with("sve"); });
  return has(features, "neon") ? Vectors{"neon", {16, 32, kSpare}} : Vectors{"scalar", kScalar};
}

Vectors arm_vectors(const Strings& features, int bits) {
  if (bits > kNarrowestBits) throw lacks_width(bits, "is more than NEON's 128 bits");
  if (!has(features, "neon")) return {"scalar", kScalar};
  return {has(features, "vfp4") ? "neon-vfp4" : "neon", {16, 16, 2}};
}

Vectors riscv_vectors(const Strings& features, int bits) {
  if (!has(features, "v")) {
    if (bits > 0) throw lacks_width(bits, "needs vectors; add -mattr=+v");
    return {"scalar", kScalar};
  }
  if (bits == 0) {
    for (bits = kNarrowestBits; has(features, fmt::format("zvl{}b", 2 * bits));) bits *= 2;
  }
  bits = std::min(bits, kWidestBits);
  // An address has no index and only a short offset, so each row takes a pointer and a temporary.
  return {fmt::format("v{}", bits),
          {.vector_bytes = bits / 8, .vector_registers = 32, .spare_registers = 3, .most_tile_rows = 6},
          bits};
}

Vectors vectors_of(std::string_view architecture, Strings& features, int bits) {
  if (bits != 0 && (bits < kNarrowestBits || !std::has_single_bit(static_cast<unsigned>(bits))))
    throw lacks_width(bits, "is not a power of two from 128 up");
  if (architecture == "x86_64") return x86_vectors(features, bits);
  if (architecture == "aarch64") return aarch64_vectors(features, bits);
  return architecture == "arm" ? arm_vectors(features, bits) : riscv_vectors(features, bits);
}

const Architecture& supported_architecture(const Target& target) {
  if (!target.kind->has_code_generator)
    throw unsupported(
        "there is no code generator for the kind '{}'; `tilery target` lists those that have one",
        target.kind->name);
  if (target.kind->name == "hexagon")
    throw unsupported("an artifact cannot run on Hexagon; use --emit static");
  if (target.kind->name == "c") throw invalid_input("the kind 'c' cannot be combined with others");
  if (target.kind->name != "llvm") throw invalid_input("the kind '{}' is no CPU", target.kind->name);
  if (arm_profile_of(target) == ArmProfile::Microcontroller)
    throw unsupported("an artifact needs Linux, which '{}' cannot run; use --emit c or --emit static",
                      target.get<std::string>("mcpu"));
  const Subtarget spelled = subtarget_of(target);
  if (!spelled.has_back_end) throw unsupported("{}", spelled.problems.front());
  if (!spelled.problems.empty()) throw invalid_input("{}", spelled.problems.front());
  const Architecture& architecture = architecture_named(native::architecture_of(spelled.triple));
  if (!native::is_plain_linux(spelled.triple))
    throw unsupported("'{}' is not a triple for GNU/Linux, such as '{}'", spelled.triple,
                      architecture.triple);
  if (target.get<std::string>("mfloat-abi") == "soft" || has(spelled.features, "soft-float"))
    throw unsupported("only the hard-float ABI is supported");
  if (const auto* abi = target.find<std::string>("mabi"); abi && *abi != architecture.abi)
    throw unsupported("the ABI on {} is '{}', not '{}'", architecture.name, architecture.abi, *abi);
  const bool is_too_old =
      architecture.name == "arm" && has(spelled.features, "v4t") && !has(spelled.features, "v7");
  if (is_too_old || has(spelled.features, "mclass"))
    throw unsupported("32-bit Arm code needs ARMv7-A or later");
  if (has(spelled.features, "32bit")) throw unsupported("'{}' is a 32-bit CPU", spelled.cpu);
  return architecture;
}

bool is_better(const CpuTarget& a, const CpuTarget& b) {
  const auto rank = [](const CpuTarget& target) {
    return std::pair(target.hardware.vector_bytes, target.cpu.features.size());
  };
  return rank(a) > rank(b);
}

void give_own_names(std::vector<CpuTarget>& targets) {
  Strings names;
  for (CpuTarget& target : targets) {
    const std::string stem = target.variant.name;
    for (int copy = 2; has(names, target.variant.name); ++copy)
      target.variant.name = fmt::format("{}#{}", stem, copy);
    names.push_back(target.variant.name);
  }
}

}  // namespace

CpuTarget cpu_target(const Target& target) {
  const Architecture& architecture = supported_architecture(target);
  Subtarget subtarget = subtarget_of(target, architecture.baseline);
  Strings& features = subtarget.features;
  for (const std::string& feature : architecture.baseline) {
    if (!has(features, feature))
      throw unsupported("code for {} needs the feature '{}'", architecture.name, feature);
  }
  const Vectors vectors =
      vectors_of(architecture.name, features, static_cast<int>(target.get<int64_t>("vector-width")));
  const std::vector<std::string_view> testable = runtime::testable_features(architecture.name);
  std::erase_if(features, [&](const std::string& feature) { return !has(testable, feature); });

  Hardware hardware = vectors.hardware;
  hardware.l1_bytes = target.get("l1_cache_size_bytes", kTypicalL1);
  hardware.l2_bytes = target.get("l2_cache_size_bytes", kTypicalL2);
  // Some hypervisors give a newer Xeon such a name, but none of those CPUs has AVX512-FP16.
  if (hardware.vector_bytes == 64 && has(kHalfWidthCpus, subtarget.cpu) && !has(features, "avx512fp16"))
    hardware.passes_per_vector = 2;
  hardware.multiplies_pairs = architecture.name == "x86_64";
  hardware.cores = static_cast<int>(target.get("num-cores", kTypicalCores));

  std::string name = target.tag.empty() ? target.get<std::string>("mcpu") : target.tag;
  if (name.empty() || name.starts_with("generic"))
    name = fmt::format("{}-{}", architecture.name, vectors.name);
  CpuTarget result{{name, {std::string(architecture.name), features, vectors.required_bits}},
                   {std::string(architecture.triple), subtarget.cpu, features, vectors.required_bits},
                   hardware};
  if (has(features, "sve")) {
    Target neon = target;
    neon.attributes.erase("vector-width");
    result.for_other_widths = std::make_shared<CpuTarget>(cpu_target(neon));
  }
  return result;
}

CpuTarget standalone_cpu_target(const Target& spelled) {
  Target target = spelled;
  if (target.kind->name == "hexagon") target.attributes.try_emplace("mtriple", std::string("hexagon"));
  if (target.kind->name != "hexagon" && target.kind->name != "llvm") return cpu_target(target);
  const Subtarget subtarget = subtarget_of(target);
  const std::string architecture = native::architecture_of(subtarget.triple);
  const bool runs_artifacts = std::ranges::count(architectures(), architecture, &Architecture::name) > 0;
  if (!subtarget.has_back_end || (runs_artifacts && native::is_plain_linux(subtarget.triple)))
    return cpu_target(target);
  if (!subtarget.problems.empty()) throw invalid_input("{}", subtarget.problems.front());
  if (!has(kStandaloneArchitectures, architecture) || !native::uses_elf(subtarget.triple)) {
    throw unsupported("'{}' is not a triple for ELF files on {}; use --emit c", subtarget.triple,
                      comma_list(kStandaloneArchitectures, printable));
  }
  Strings features = subtarget.features;
  Hardware hardware = kScalar;
  if (architecture == "hexagon") {
    if (has(features, "hvx")) hardware = {has(features, "hvx-length128b") ? 128 : 64, 32, 4};
  } else if (runs_artifacts) {
    hardware = vectors_of(architecture, features, 0).hardware;
  }
  hardware.l1_bytes = target.get("l1_cache_size_bytes", kTypicalL1);
  hardware.l2_bytes = target.get("l2_cache_size_bytes", kTypicalL2);
  hardware.cores = static_cast<int>(target.get<int64_t>("num-cores", 1));
  return {{subtarget.cpu, {architecture}},
          {.triple = subtarget.triple, .name = subtarget.cpu, .features = features, .is_freestanding = true},
          hardware};
}

std::vector<CpuTarget> cpu_targets(std::span<const std::string> spellings) {
  std::vector<CpuTarget> targets;
  for (const std::string& spelling : spellings) {
    for (const Target& target : parse_variants(spelling)) {
      CpuTarget added = cpu_target(target);
      const auto is_same = [&](const CpuTarget& other) {
        return other.cpu == added.cpu && other.hardware == added.hardware;
      };
      if (std::ranges::none_of(targets, is_same)) targets.push_back(std::move(added));
      if (targets.size() > kMostVariants)
        throw invalid_input("an artifact has at most {} variants", kMostVariants);
    }
  }
  if (targets.empty()) throw invalid_input("there is no target to compile for");
  std::ranges::stable_sort(targets, is_better);
  give_own_names(targets);
  if (targets.size() > 1) {
    for (CpuTarget& target : targets) {
      for (CpuTarget* part = &target; part; part = part->for_other_widths.get())
        part->hardware.shared_panel_bytes = kWidestBits / 8;
    }
  }
  return targets;
}

CpuTarget reproducible_host() {
  CpuTarget host = cpu_target(parse("llvm"));
  host.cpu.fuses_multiply_adds = false;
  // The order of sums follows from these.
  host.hardware = {16, 16, 2, kTypicalL1, kTypicalL2, kTypicalCores};
  return host;
}

}  // namespace tilery::target
