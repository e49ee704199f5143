#include "target/target.h"

#include <gmock/gmock.h>

#include "runtime/cpu_features.h"
#include "support/error.h"

namespace tilery::target {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(Target, TheHostCanRunItsOwnTarget) {
  const Target target = parse(" cpu ");
  EXPECT_EQ(target.architecture, runtime::host_architecture());
  for (const std::string& feature : target.cpu.features)
    EXPECT_TRUE(runtime::host_has_feature(feature)) << feature;
}

TEST(Target, FeaturesDecideTheVectors) {
  const std::string x86 = "llvm -mtriple=x86_64-linux-gnu ";
  EXPECT_EQ(parse(x86).hardware.vector_bytes, 16);
  EXPECT_EQ(parse(x86 + "-mcpu=haswell").hardware.vector_bytes, 32);
  EXPECT_EQ(parse(x86 + "-mcpu=znver4").hardware.vector_registers, 32);
  EXPECT_THAT(parse(x86 + "-mattr=+avx512f").cpu.features, Contains("avx2"));
  EXPECT_THAT(parse(x86 + "-mcpu=znver4 -mattr=-avx512f").cpu.features, Not(Contains("avx512bw")));
  EXPECT_EQ(parse("llvm -mtriple=aarch64-linux-gnu -num-cores=8").hardware.cores, 8);
}

TEST(Target, NamesWhatItDoesNotUnderstand) {
  for (const auto& [spelling, message] : {std::pair{"cuda", "'cuda'"},
                                          {"", "target ''"},
                                          {"llvm -mcpu=pentium9", "'pentium9'"},
                                          {"llvm -mattr=+nothing", "'+nothing'"},
                                          {"llvm -O3", "'-O3'"},
                                          {"llvm -num-cores=0", "positive"},
                                          {"llvm -mtriple=mips-linux-gnu", "x86_64 and aarch64"},
                                          {"llvm -mtriple=x86_64-apple-darwin", "Linux"}}) {
    EXPECT_THAT([text = spelling] { parse(text); }, ThrowsMessage<Error>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tilery::target
