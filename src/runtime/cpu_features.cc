#include "runtime/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace tilery::runtime {
namespace {

// The words in which a CPU reports its features.
enum Word {
  Leaf1Ecx,
  Leaf1Edx,
  Leaf7Ebx,
  Leaf7Ecx,
  Leaf7Edx,
  Leaf7Sub1Eax,
  ExtendedEcx,
  Hwcap,
  Hwcap2,
  WordCount
};

// The bits of XCR0 by which the operating system promises to save these registers.
constexpr uint64_t kYmm = 0x06;
constexpr uint64_t kZmm = 0xe6;

struct Feature {
  std::string_view name;
  Word word;
  int bit;
  uint64_t saved_state = 0;
};

constexpr Feature kX86Features[] = {
    {"cmov", Leaf1Edx, 15},
    {"sse", Leaf1Edx, 25},
    {"sse2", Leaf1Edx, 26},
    {"sse3", Leaf1Ecx, 0},
    {"ssse3", Leaf1Ecx, 9},
    {"sse4.1", Leaf1Ecx, 19},
    {"sse4.2", Leaf1Ecx, 20},
    {"popcnt", Leaf1Ecx, 23},
    {"movbe", Leaf1Ecx, 22},
    {"lzcnt", ExtendedEcx, 5},
    {"bmi", Leaf7Ebx, 3},
    {"bmi2", Leaf7Ebx, 8},
    {"avx", Leaf1Ecx, 28, kYmm},
    {"f16c", Leaf1Ecx, 29, kYmm},
    {"fma", Leaf1Ecx, 12, kYmm},
    {"avx2", Leaf7Ebx, 5, kYmm},
    {"avxvnni", Leaf7Sub1Eax, 4, kYmm},
    {"avx512f", Leaf7Ebx, 16, kZmm},
    {"avx512dq", Leaf7Ebx, 17, kZmm},
    {"avx512cd", Leaf7Ebx, 28, kZmm},
    {"avx512bw", Leaf7Ebx, 30, kZmm},
    {"avx512vl", Leaf7Ebx, 31, kZmm},
    {"avx512vbmi", Leaf7Ecx, 1, kZmm},
    {"avx512vbmi2", Leaf7Ecx, 6, kZmm},
    {"avx512vnni", Leaf7Ecx, 11, kZmm},
    {"avx512bf16", Leaf7Sub1Eax, 5, kZmm},
    {"avx512fp16", Leaf7Edx, 23, kZmm},
};

constexpr Feature kArmFeatures[] = {
    {"fp-armv8", Hwcap, 0}, {"neon", Hwcap, 1},   {"fullfp16", Hwcap, 10}, {"rdm", Hwcap, 12},
    {"dotprod", Hwcap, 20}, {"i8mm", Hwcap2, 13}, {"bf16", Hwcap2, 14},
};

std::span<const Feature> features_of(std::string_view architecture) {
  if (architecture == "x86_64") return kX86Features;
  if (architecture == "aarch64") return kArmFeatures;
  return {};
}

struct HostReport {
  std::array<uint64_t, WordCount> words{};
  uint64_t saved_state = 0;
};

HostReport query_host() {
  HostReport host;
#if defined(__x86_64__)
  const auto cpuid = [](unsigned leaf, unsigned subleaf) {
    struct {
      unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    } result;
    __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
    return result;
  };
  const auto leaf1 = cpuid(1, 0);
  const auto leaf7 = cpuid(7, 0);
  host.words[Leaf1Ecx] = leaf1.ecx;
  host.words[Leaf1Edx] = leaf1.edx;
  host.words[Leaf7Ebx] = leaf7.ebx;
  host.words[Leaf7Ecx] = leaf7.ecx;
  host.words[Leaf7Edx] = leaf7.edx;
  if (leaf7.eax >= 1) host.words[Leaf7Sub1Eax] = cpuid(7, 1).eax;
  host.words[ExtendedEcx] = cpuid(0x80000001, 0).ecx;
  if (leaf1.ecx & bit_OSXSAVE) {
    unsigned low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    host.saved_state = low;
  }
#elif defined(__aarch64__)
  host.words[Hwcap] = getauxval(AT_HWCAP);
  host.words[Hwcap2] = getauxval(AT_HWCAP2);
#endif
  return host;
}

}  // namespace

std::string_view host_architecture() {
#if defined(__x86_64__)
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#else
  return "unknown";
#endif
}

std::vector<std::string_view> testable_features(std::string_view architecture) {
  std::vector<std::string_view> names;
  for (const Feature& feature : features_of(architecture)) names.push_back(feature.name);
  return names;
}

bool host_has_feature(std::string_view name) {
  static const HostReport host = query_host();
  const auto features = features_of(host_architecture());
  const auto feature = std::ranges::find(features, name, &Feature::name);
  return feature != features.end() && (host.words[feature->word] >> feature->bit & 1) &&
         (host.saved_state & feature->saved_state) == feature->saved_state;
}

}  // namespace tilery::runtime
