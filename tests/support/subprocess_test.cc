#include "support/subprocess.h"

#include <gmock/gmock.h>

#include "support/error.h"
#include "support/temporary_folder.h"

namespace tilery {
namespace {

TEST(Subprocess, GivesTheOutputAndHowTheProgramEnded) {
  const TemporaryFolder scratch;
  const auto shell = [&](const char* script) {
    return run_program(find_on_path("sh"), {"-c", script, "a b"}, scratch.path());
  };
  const ProgramResult failed = shell("echo \"$0\"; echo \"$TMPDIR\" >&2; touch left; exit 3");
  EXPECT_FALSE(failed.succeeded);
  EXPECT_EQ(failed.ending, "exit status 3");
  EXPECT_EQ(failed.output, "a b\n" + scratch.path().native());
  EXPECT_TRUE(exists(scratch.path() / "left"));
  EXPECT_EQ(shell("kill -9 $$").ending, "signal 9");
  EXPECT_TRUE(shell("cat").succeeded);
}

TEST(Subprocess, AMissingProgramIsAnError) {
  const TemporaryFolder scratch;
  EXPECT_TRUE(find_on_path("tilery-no-such-program").empty());
  EXPECT_THAT([&] { run_program(scratch.path() / "absent", {}, scratch.path()); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("absent': No such file")));
}

}  // namespace
}  // namespace tilery
