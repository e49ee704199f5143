#include "runtime/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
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

constexpr Feature kAArch64Features[] = {
    {"fp-armv8", Hwcap, 0}, {"neon", Hwcap, 1},     {"fullfp16", Hwcap, 10},
    {"rdm", Hwcap, 12},     {"dotprod", Hwcap, 20}, {"i8mm", Hwcap2, 13},
    {"bf16", Hwcap2, 14},   {"sve", Hwcap, 22},     {"sve2", Hwcap2, 1},
};

constexpr Feature kArmFeatures[] = {
    {"vfp3d16", Hwcap, 13}, {"d32", Hwcap, 19},       {"neon", Hwcap, 12},
    {"vfp4", Hwcap, 16},    {"hwdiv-arm", Hwcap, 17},
};

// An extension's bit is its place in the alphabet.
constexpr int kRiscVVectorBit = 'v' - 'a';
constexpr Feature kRiscVFeatures[] = {
    {"m", Hwcap, 'm' - 'a'}, {"a", Hwcap, 0},         {"f", Hwcap, 'f' - 'a'},
    {"d", Hwcap, 'd' - 'a'}, {"c", Hwcap, 'c' - 'a'}, {"v", Hwcap, kRiscVVectorBit},
};

std::span<const Feature> features_of(std::string_view architecture) {
  if (architecture == "x86_64") return kX86Features;
  if (architecture == "aarch64") return kAArch64Features;
  if (architecture == "arm") return kArmFeatures;
  if (architecture == "riscv64") return kRiscVFeatures;
  return {};
}

struct HostReport {
  std::string_view architecture = "unknown";
  std::array<uint64_t, WordCount> words{};
  uint64_t saved_state = 0;
  int64_t vector_bits = 0;
};

#if defined(__riscv)
// Some systems have vectors and do not report them, and others report a draft that is not compatible. So a
// child process, which may die of it, tries an instruction that only version 1.0 accepts.
int64_t probe_vector_bits() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return 0;
  int64_t bits = 0;
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGILL, [](int) { _exit(0); });
    // vsetvli t0, zero, e8, m1, ta, ma
    __asm__ volatile(".word 0x0c0072d7\n slli %0, t0, 3" : "=r"(bits) : : "t0");
    _exit(write(ends[1], &bits, sizeof bits) < 0);
  }
  close(ends[1]);
  while (read(ends[0], &bits, sizeof bits) < 0 && errno == EINTR) {
  }
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return bits;
}
#endif

HostReport query_host() {
  HostReport host;
#if defined(__x86_64__)
  host.architecture = "x86_64";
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
  host.architecture = "aarch64";
  host.words[Hwcap] = getauxval(AT_HWCAP);
  host.words[Hwcap2] = getauxval(AT_HWCAP2);
  if (const int length = prctl(PR_SVE_GET_VL); length > 0)
    host.vector_bits = 8 * (length & PR_SVE_VL_LEN_MASK);
#elif defined(__arm__) && defined(__ARM_PCS_VFP)
  host.architecture = "arm";
  host.words[Hwcap] = getauxval(AT_HWCAP);
#elif defined(__riscv) && __riscv_xlen == 64
  host.architecture = "riscv64";
  host.vector_bits = probe_vector_bits();
  constexpr uint64_t kVector = uint64_t{1} << kRiscVVectorBit;
  host.words[Hwcap] = (getauxval(AT_HWCAP) & ~kVector) | (host.vector_bits > 0 ? kVector : 0);
#endif
  return host;
}

}  // namespace

std::vector<std::string_view> testable_features(std::string_view architecture) {
  std::vector<std::string_view> names;
  for (const Feature& feature : features_of(architecture)) names.push_back(feature.name);
  return names;
}

const InstructionSet& host_instruction_set() {
  // Never destroyed: a daemon thread may load a model while the process exits.
  static const InstructionSet& offered = *[] {
    const HostReport host = query_host();
    auto* set = new InstructionSet{std::string(host.architecture), {}, host.vector_bits};
    for (const Feature& feature : features_of(host.architecture)) {
      if ((host.words[feature.word] >> feature.bit & 1) &&
          (host.saved_state & feature.saved_state) == feature.saved_state)
        set->features.emplace_back(feature.name);
    }
    return set;
  }();
  return offered;
}

}  // namespace tilery::runtime
