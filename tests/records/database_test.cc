#include "records/database.h"

#include <gmock/gmock.h>

#include <thread>

#include "common/functions.h"
#include "loop/generalize.h"
#include "support/error.h"
#include "support/temporary_folder.h"

namespace tilery::records {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Record::Kind;

Record record(Kind kind, const std::string& step, double time = 0, double ratio = 1) {
  return {.kind = kind, .kernel = "k", .target = "t", .time = time, .schedule = {step}, .ratio = ratio};
}

class Records : public testing::Test {
 protected:
  Database read(const std::string& text) {
    write_file(path_, text);
    return Database(path_);
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.path() / "my records.jsonl";
};

// Records that users have stored are found by these keys, so they must never change.
TEST(Keys, StayWhatVersion1Wrote) {
  EXPECT_EQ(kernel_key(generalize(test::dense(expr::dimension("n"), 10, 7)).function), "9f2ba3348753014d");
  EXPECT_EQ(kernel_key(generalize(test::convolution({1, 9, 9, 4}, 8, {3, 2, 1})).function),
            "d8a7a4fe8b29fc1a");
  const target::CpuTarget board{
      {}, {"aarch64-linux-gnu", "cortex-a72", {"crc", "neon"}}, {16, 32, 0, 32768, 1 << 20, 4}};
  EXPECT_EQ(target_key(board), "cortex-a72 cores=4 2555af4e");
}

TEST_F(Records, OfVersion1AreReadWhole) {
  const std::string line =
      R"({"version":1,"kind":"winner","kernel":"k","target":"t","name":"k0_conv","time":17.5,"device":"local",)"
      R"("ratio":0.5,"seconds":0.25,"estimate":1.5,"choices":{"tile conv":[6,4]},"schedule":["inline a"]})";
  const Database database = read("\xEF\xBB\xBF" + line + "\r\n\r\n");
  EXPECT_THAT(database.warnings(), ElementsAre());
  EXPECT_EQ(to_line(*database.winner("k", "t")), line);
  EXPECT_EQ(database.winner("k", "another"), nullptr);
}

TEST_F(Records, RefuseAChoiceThatIsNoInteger) {
  const Database database = read(
      R"({"version":1,"kind":"winner","kernel":"k","target":"t","time":1,"ratio":1,"choices":{"a":[1e30]},"schedule":[]})"
      "\n");
  EXPECT_THAT(database.warnings(), ElementsAre(HasSubstr("not an integer")));
}

TEST_F(Records, GiveTheFastestWinnerThatStandsInAnyOrder) {
  std::vector<std::string> lines{
      to_line(record(Kind::Winner, "a", 1, 0.5)), to_line(record(Kind::Withdrawn, "a", 2)),
      to_line(record(Kind::Winner, "b", 3, 0.8)), to_line(record(Kind::Winner, "c", 4, 0.9)),
      to_line(record(Kind::Trial, "d", 5, 0.1))};
  std::ranges::sort(lines);
  do {
    Database database;
    for (const std::string& line : lines) database.add(parse_record(line));
    ASSERT_THAT(database.winner("k", "t")->schedule, ElementsAre("b"));
  } while (std::ranges::next_permutation(lines).found);
}

TEST_F(Records, SurviveBadLines) {
  const std::string good = to_line(record(Kind::Trial, "a"));
  const Database database =
      read(good + "\n" + good.substr(0, 40) + good + "\n{\"version\":2}\n{\"version\":1}\n" +
           std::string(100000, '[') + "\n" + good.substr(0, 50));
  EXPECT_EQ(database.about("k", "t").size(), 2);
  EXPECT_THAT(database.warnings(),
              ElementsAre(HasSubstr("line 2: skipped a record: it is torn"), HasSubstr("has version 2"),
                          HasSubstr("'kind' not found"), HasSubstr("nests deeper"), HasSubstr("line 6")));
  Writer(path_).append(std::vector{record(Kind::Trial, "b")});
  EXPECT_EQ(Database(path_).about("k", "t").size(), 3);
}

TEST_F(Records, AreNotConfusedWithAnotherFile) {
  EXPECT_THROW(read("\x08\x07 a model\n"), Error);
  EXPECT_THROW(read("{\"name\": \"package\"}\n"), Error);
  EXPECT_THAT(read("").warnings(), ElementsAre());
  EXPECT_THAT(read("{\"vers").warnings(), ElementsAre(HasSubstr("torn")));
}

TEST_F(Records, FromTwoWritersStayWhole) {
  const auto write = [&](char letter) {
    Writer writer(path_);
    for (int i = 0; i < 20; ++i)
      writer.append(std::vector(3, record(Kind::Trial, std::string(30000, letter))));
  };
  {
    const std::jthread first(write, 'a');
    write('b');
  }
  const Database database(path_);
  EXPECT_THAT(database.warnings(), ElementsAre());
  EXPECT_EQ(database.about("k", "t").size(), 120);
}

}  // namespace
}  // namespace tilery::records
