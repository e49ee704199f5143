#include "driver/artifact_writer.h"

#include <gtest/gtest.h>

#include "runtime/artifact.h"

namespace tilery::driver {
namespace {

TEST(ArtifactWriter, SharesEqualWeights) {
  File file = File::in_memory("artifact");
  ArtifactWriter writer(file);
  const std::string large(3'000'001, 'w');
  EXPECT_EQ(writer.add_weight(bytes_of(large)), 0);
  EXPECT_EQ(writer.add_weight(bytes_of("small")), 1);
  EXPECT_EQ(writer.add_weight({}), 2);
  EXPECT_EQ(writer.add_weight(bytes_of(large)), 0);
  EXPECT_EQ(writer.add_weight({}), 2);
  EXPECT_EQ(writer.weight_bytes(), large.size() + 5);
  writer.add_variant({"test", "x86_64"}, {.functions = {{}}}, bytes_of("code"));
  writer.finish({{"main"}}, {}, {});

  const runtime::Artifact artifact(file);
  artifact.verify_weights();
  EXPECT_EQ(text_of(artifact.weights().at(1)), "small");
  EXPECT_EQ(text_of(artifact.code(0)), "code");
}

}  // namespace
}  // namespace tilery::driver
