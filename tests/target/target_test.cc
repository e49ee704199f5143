// Spellings, tags and features are tested through Python. These are what the back end makes of them.
#include <gmock/gmock.h>
#include <malloc.h>

#include "common/targets.h"
#include "runtime/cpu_features.h"
#include "support/error.h"
#include "target/architecture.h"
#include "target/complete.h"
#include "target/features.h"

namespace tilery::target {
namespace {

using test::cpu_named;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;
using Strings = std::vector<std::string>;

TEST(CpuTarget, TheHostCanRunItsOwn) {
  for (const CpuTarget& target : {cpu_named(" cpu "), cpu_named("llvm -mcpu=native"), cpu_named("llvm"),
                                  reproducible_host(), cpu_target(target_for(runtime::this_machine()))})
    EXPECT_EQ(obstacle_to(target.variant.needs, runtime::host_instruction_set()), "");
}

TEST(CpuTarget, AMachineGetsExactlyItsFeatures) {
  for (const runtime::InstructionSet& offered :
       {runtime::InstructionSet{"aarch64", {"fp-armv8", "neon", "fullfp16", "sve"}, 256},
        {"aarch64", {"fp-armv8"}},
        {"arm", {"vfp3d16"}},
        {"riscv64", {"m", "a", "f", "d", "c", "v"}, 256}}) {
    const runtime::InstructionSet needs = cpu_target(target_for({offered})).variant.needs;
    EXPECT_THAT(needs.features, UnorderedElementsAreArray(offered.features));
    EXPECT_EQ(needs.vector_bits, offered.vector_bits);
  }
}

TEST(CpuTarget, AMachineWithAnOddLengthOfSveGetsNeon) {
  const runtime::Machine machine{{"aarch64", {"fp-armv8", "neon", "fullfp16", "sve"}, 384}};
  EXPECT_EQ(cpu_target(target_for(machine)).variant.name, "aarch64-neon");
}

TEST(CpuTarget, FeaturesDecideTheVectors) {
  struct Row {
    std::string flags;
    int bytes, registers, required_bits;
  };
  for (const Row& row : {Row{"-mtriple=x86_64-linux-gnu", 16, 16, 0},
                         {"-mcpu=haswell", 32, 16, 0},
                         {"-mcpu=znver4", 64, 32, 0},
                         {"-mcpu=znver4 -vector-width=256", 32, 32, 0},
                         {"-mcpu=znver4 -mattr=-avx512f", 32, 16, 0},
                         {"-mcpu=neoverse-v1", 16, 32, 0},
                         {"-mcpu=neoverse-v1 -vector-width=256", 32, 32, 256},
                         {"-mcpu=neoverse-v1 -vector-width=2048", 64, 32, 2048},
                         {"-mtriple=aarch64-linux-gnu -mattr=-neon", 8, 16, 0},
                         {"-mtriple=armv7l-linux-gnueabihf -mattr=+neon", 16, 16, 0},
                         {"-mtriple=riscv64-linux-gnu -mattr=+v", 16, 32, 128},
                         {"-mtriple=riscv64-linux-gnu -mattr=+v,+zvl512b", 64, 32, 512}}) {
    const CpuTarget target = cpu_named("llvm " + row.flags);
    EXPECT_EQ(std::tuple(target.hardware.vector_bytes, target.hardware.vector_registers,
                         target.variant.needs.vector_bits),
              std::tuple(row.bytes, row.registers, row.required_bits))
        << row.flags;
  }
  EXPECT_THAT(cpu_named("llvm -mtriple=x86_64-linux-gnu -mattr=+avx512f").cpu.features, Contains("avx2"));
  EXPECT_THAT(cpu_named("llvm -mcpu=neoverse-v1").cpu.features, Not(Contains("sve")));
}

TEST(CpuTarget, FeaturesOutweighAMisleadingName) {
  EXPECT_EQ(cpu_named("llvm -mcpu=rocketlake").hardware.passes_per_vector, 2);
  EXPECT_EQ(cpu_named("llvm -mcpu=rocketlake -mattr=+avx512fp16").hardware.passes_per_vector, 1);
}

TEST(CpuTarget, SizesReachTheRules) {
  const Hardware hardware =
      cpu_named("llvm -num-cores=8 -l1_cache_size_bytes=2048 -l2_cache_size_bytes=4096").hardware;
  EXPECT_EQ(std::tuple(hardware.cores, hardware.l1_bytes, hardware.l2_bytes), std::tuple(8, 2048, 4096));
}

TEST(CpuTarget, VariantsAreSortedAndHaveTheirOwnNames) {
  Strings names;
  for (const CpuTarget& target :
       cpu_targets(Strings{"llvm -mcpu=x86-64-v2", "llvm -mcpu=x86-64-v3 -num-cores=1",
                           "portable -mtriple=x86_64-linux-gnu"}))
    names.push_back(target.variant.name);
  EXPECT_THAT(names, ElementsAre("x86-64-v4", "x86-64-v3", "x86-64-v3#2", "x86-64-v2"));
}

TEST(CpuTarget, NamesWhatItRefuses) {
  for (const auto& [spelling, message] :
       {std::pair{"metal", "no code generator for the kind 'metal'"},
        {"llvm -mcpu=skylak", "did you mean 'skylake'"},
        {"llvm -mtriple=aarch64-linux-gnu -mattr=+noneon", "did you mean '-neon'"},
        {"llvm -mtriple=aarch64-linux-gnu -mattr=neon", "did you mean '+neon'"},
        {"llvm -mtriple=aarhc64-linux-gnu", "did you mean 'aarch64'"},
        {"llvm -mtriple=mips-linux-gnu", "x86_64, aarch64, arm, riscv64"},
        {"llvm -mtriple=x86_64-apple-darwin", "Linux"},
        {"llvm -mtriple=aarch64-linux-android", "Linux"},
        {"llvm -mcpu=cortex-m4", "Linux"},
        {"llvm -mtriple=armv6-linux-gnueabihf", "ARMv7-A"},
        {"llvm -mtriple=armv7a-linux-gnueabi -mfloat-abi=soft", "hard-float"},
        {"llvm -mtriple=armv7a-linux-gnueabi -mattr=+soft-float", "hard-float"},
        {"llvm -mtriple=riscv64-linux-gnu -mabi=lp64", "'lp64d'"},
        {"llvm -mtriple=riscv64-linux-gnu -mattr=-d", "the feature 'd'"},
        {"llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-e31", "32-bit"},
        {"llvm -mcpu=haswell -vector-width=512", "256 bits"},
        {"llvm -mcpu=cortex-a72 -vector-width=256", "needs SVE"},
        {"llvm -mcpu=a64fx -vector-width=384", "power of two"}}) {
    EXPECT_THAT([text = spelling] { cpu_named(text); }, ThrowsMessage<Error>(HasSubstr(message))) << spelling;
  }
}

// LLVM prints, or aborts, on some combinations.
TEST(Features, EveryCpuAndFeatureCanBeAskedAboutInSilence) {
  testing::internal::CaptureStderr();
  Warnings warnings;
  for (const Architecture& architecture : architectures()) {
    const std::string triple(architecture.triple);
    for (const std::string& cpu : native::cpu_names(triple))
      EXPECT_FALSE(
          features_of(parse(fmt::format("llvm -mtriple={} -mcpu={}", triple, cpu)), warnings).empty())
          << cpu;
    for (const std::string& feature : native::feature_names(triple))
      features_of(parse(fmt::format("llvm -mtriple={0} -mattr=+{1},-{1},+{1}", triple, feature)), warnings);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST(Features, TenThousandQueriesLeakNothing) {
  const std::array spellings{"raspberry-pi/5-aarch64", "llvm -mcpu=znver3",
                             "llvm -mtriple=riscv64-linux-gnu -mattr=+v"};
  const auto query = [&](int count) {
    for (int i = 0; i < count; ++i) {
      Warnings warnings;
      features_of(parse(fmt::format("{} -model=m{}", spellings[i % spellings.size()], i)), warnings);
    }
    return static_cast<int64_t>(mallinfo2().uordblks);
  };
  const int64_t before = query(300);
  // The allocator's own caches count as in use.
  EXPECT_LT(query(10'000) - before, 10'000);
}

}  // namespace
}  // namespace tilery::target
