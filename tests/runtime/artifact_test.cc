#include <dlfcn.h>

#include "runtime/cpu_features.h"
#include "runtime/sample_artifact.h"
#include "support/lists.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;

auto opening(const std::string& bytes) {
  return [bytes] { Artifact::from_bytes(bytes_of(bytes)); };
}

std::string with_flipped_byte(std::string bytes, std::string_view marker) {
  bytes.at(bytes.find(marker)) ^= 1;
  return bytes;
}

TEST(Artifact, KeepsNamesThatAreNotText) {
  const SampleArtifact sample;
  EXPECT_EQ(sample.open()->manifest().metadata, sample.manifest.metadata);
}

TEST(Artifact, RefusesWhatIsNoArtifact) {
  EXPECT_THAT(opening(""), FailsWith(InvalidModel, "empty"));
  EXPECT_THAT(opening("some text that is longer than a ZIP end record"),
              FailsWith(InvalidModel, "not a ZIP"));
  const std::string whole = SampleArtifact().bytes();
  for (size_t size = 2; size < whole.size(); size += whole.size() / 40) {
    EXPECT_THAT(opening(whole.substr(0, size)), FailsWith(InvalidModel, "truncated"));
  }
}

TEST(Artifact, NamesTheMemberThatWasAltered) {
  const std::string whole = SampleArtifact().bytes();
  EXPECT_THAT(opening(with_flipped_byte(whole, "producer")),
              FailsWith(InvalidModel, "manifest.json is corrupt"));
  EXPECT_THAT(opening(with_flipped_byte(whole, "TLYP")), FailsWith(InvalidModel, "plan.bin is corrupt"));
  EXPECT_THAT(opening(with_flipped_byte(whole, "marker:A")), FailsWith(InvalidModel, "code.so is corrupt"));
}

TEST(Artifact, ChecksWeightsOnRequest) {
  const std::string altered = with_flipped_byte(SampleArtifact().bytes(), "\xf0\x41");  // the end of 30.0f
  const Artifact artifact = Artifact::from_bytes(bytes_of(altered));
  EXPECT_THAT([&] { artifact.verify_weights(); }, FailsWith(InvalidModel, "weights/0 is corrupt"));
}

TEST(Artifact, DamageToTheDirectoryIsRefusedOrHarmless) {
  const std::string whole = SampleArtifact().bytes();
  for (size_t position = whole.rfind("PK\1\2", whole.rfind("weights/0")); position < whole.size();
       ++position) {
    std::string damaged = whole;
    damaged[position] ^= '\xff';
    try {
      EXPECT_EQ(Artifact::from_bytes(bytes_of(damaged)).weights().at(0).size(), 12);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), InvalidModel) << error.what();
    }
  }
}

TEST(Artifact, RefusesBadManifests) {
  SampleArtifact sample;
  const auto with_manifest = [&](const std::string& text) {
    sample.manifest_text = text;
    return opening(sample.bytes());
  };
  EXPECT_THAT(with_manifest(R"({"format": "tilery", "version": 2})"),
              FailsWith(Unsupported, "format version 2"));
  EXPECT_THAT(with_manifest(R"({"format": "tilery", "version": 1})"), FailsWith(InvalidModel, "producer"));
  EXPECT_THAT(with_manifest(std::string(100000, '[')), FailsWith(InvalidModel, "nests deeper"));
}

TEST(Artifact, TakesTheFirstVariantThatTheCpuCanRun) {
  SampleArtifact sample;
  sample.manifest.variants = {{"sve256", {"aarch64", {"neon", "sve"}, 256}},
                              {"neon", {"aarch64", {"neon"}}},
                              {"v256", {"riscv64", {"v"}, 256}},
                              {"future", {"x86_64", {"avx9000"}}}};
  const auto choosing = [artifact = sample.open()](const char* wanted, const InstructionSet& cpu) {
    return [=] { return artifact->choose_variant(wanted, cpu); };
  };
  const InstructionSet sve256{"aarch64", {"neon", "sve"}, 256};
  const InstructionSet sve512{"aarch64", {"neon", "sve"}, 512};
  EXPECT_EQ(choosing("", sve256)(), 0);
  EXPECT_EQ(choosing("", sve512)(), 1);
  EXPECT_EQ(choosing("", {"riscv64", {"v"}, 1024})(), 2);
  EXPECT_EQ(choosing("neon", sve256)(), 1);
  EXPECT_EQ(choosing("1", sve256)(), 1);
  EXPECT_THAT(choosing("sve256", sve512),
              FailsWith(Unsupported, "exactly 256 bits, and this CPU's have 512"));
  EXPECT_THAT(choosing("0", {"aarch64", {"neon"}}), FailsWith(Unsupported, "lacks sve"));
  EXPECT_THAT(choosing("", {"riscv64", {"v"}, 128}), FailsWith(Unsupported, "at least 256 bits"));
  EXPECT_THAT(choosing("", {"arm"}), FailsWith(Unsupported, "it is for riscv64"));
  EXPECT_THAT(choosing("", {"x86_64"}), FailsWith(Unsupported, "'avx9000'"));
  EXPECT_THAT(choosing("noen", sve256), FailsWith(InvalidInput, "did you mean 'neon'"));
}

#if defined(__x86_64__)
TEST(CpuFeatures, AgreeWithTheCompilersLibrary) {
  const auto host_has_feature = [](const char* name) { return has(host_instruction_set().features, name); };
  EXPECT_TRUE(host_has_feature("sse2"));
  EXPECT_EQ(host_has_feature("fma"), __builtin_cpu_supports("fma") != 0);
  EXPECT_EQ(host_has_feature("avx2"), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(host_has_feature("avx512f"), __builtin_cpu_supports("avx512f") != 0);
  EXPECT_FALSE(host_has_feature("neon"));
}
#endif

TEST(Plan, RefusesEveryOperandThatIsOutOfRange) {
  const SampleArtifact sample;
  const auto& code = sample.plan.functions[0].code;
  for (size_t i = 0; i < code.size(); ++i) {
    const size_t checked = code[i].opcode == Opcode::Constant ? 1 : code[i].operands.size();
    for (size_t operand = 0; operand < checked; ++operand) {
      for (const int64_t value : {-1, 99}) {
        Plan plan = sample.plan;
        plan.functions[0].code[i].operands[operand] = value;
        EXPECT_THAT([&] { validate(plan, sample.manifest); }, FailsWith(InvalidModel, "out of range"));
      }
    }
  }
}

TEST(Plan, RefusesAUseBeforeItsDefinition) {
  const SampleArtifact sample;
  for (size_t i = 0; sample.plan.functions[0].code[i].opcode != Opcode::Call; ++i) {
    Plan plan = sample.plan;
    plan.functions[0].code.erase(plan.functions[0].code.begin() + i);
    EXPECT_THAT([&] { validate(plan, sample.manifest); }, FailsWith(InvalidModel, "malformed"));
  }
}

TEST(Plan, RoundTripsAndRefusesEveryPrefix) {
  SampleArtifact sample;
  sample.function().code[0].operands[1] = INT64_MIN;
  const std::string bytes = serialize(sample.plan);
  EXPECT_EQ(disassemble(parse_plan(bytes_of(bytes)), sample.manifest.entries),
            disassemble(sample.plan, sample.manifest.entries));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { parse_plan(bytes_of(bytes).first(size)); }, FailsWith(InvalidModel, "malformed"));
  }
}

TEST(Plan, RefusesAnotherVersion) {
  constexpr size_t kMagicBytes = 4;
  for (const int version : {kPlanVersion - 1, kPlanVersion + 1}) {
    std::string bytes = serialize(SampleArtifact().plan);
    ASSERT_EQ(std::exchange(bytes[kMagicBytes], static_cast<char>(version)), kPlanVersion);
    EXPECT_THAT([&] { parse_plan(bytes_of(bytes)); },
                FailsWith(Unsupported, fmt::format("the plan has version {}, but", version)));
  }
}

TEST(GpuCode, RoundTripsAndRefusesAnotherVersionAndEveryPrefix) {
  constexpr size_t kMagicBytes = 4;
  GpuCode code{"cuda", "sm_80", {"int64"}, 1 << 20, {{"cubin", "ptx"}}, {{"grid", 0, 64, 128, 3, 1}}};
  std::string bytes = serialize(code);
  EXPECT_EQ(serialize(parse_gpu_code(bytes_of(bytes))), bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { parse_gpu_code(bytes_of(bytes).first(size)); }, FailsWith(InvalidModel, "malformed"));
  }
  ASSERT_EQ(bytes[kMagicBytes]++, kGpuCodeVersion);
  EXPECT_THAT([&] { parse_gpu_code(bytes_of(bytes)); },
              FailsWith(Unsupported, fmt::format("the GPU code has version {}, but", kGpuCodeVersion + 1)));
  code.grids[0].image = 1;
  EXPECT_THAT([&] { parse_gpu_code(bytes_of(serialize(code))); }, FailsWith(InvalidModel, "out of range"));
}

TEST(KernelLibrary, NeverConfusesTwoLibraries) {
  std::string code = handwritten_kernels();
  const size_t marker = code.find("marker:A") + 7;
  for (const char letter : {'A', 'B', 'C'}) {
    code[marker] = letter;
    const KernelLibrary library(bytes_of(code));
    EXPECT_EQ(library.find("read_marker")(nullptr, nullptr, nullptr), letter);
    EXPECT_THAT([&] { library.find("absent"); }, FailsWith(InvalidModel, "'absent'"));
    // Pins the library under its path, as another user of descriptors' paths might.
    Dl_info info{};
    ASSERT_TRUE(dladdr(reinterpret_cast<void*>(library.find("add")), &info));
    ASSERT_TRUE(dlopen(info.dli_fname, RTLD_NOW));
  }
  EXPECT_THAT([] { KernelLibrary(bytes_of("not a library")); }, FailsWith(InvalidModel, "cannot load"));
}

}  // namespace
}  // namespace tilery::runtime
