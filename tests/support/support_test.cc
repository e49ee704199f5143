#include <gmock/gmock.h>
#include <unistd.h>

#include "support/crc32.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/suggest.h"
#include "support/text.h"
#include "support/zip_reader.h"
#include "support/zip_writer.h"

namespace tilery {
namespace {

TEST(Suggestion, NamesWhatIsNear) {
  const std::vector<std::string> known{"cuda", "rocm", "num-cores", "nvidia/a10", "nvidia/a100"};
  EXPECT_EQ(suggestion("cdua", known), "; did you mean 'cuda'?");
  EXPECT_EQ(suggestion("NUM_CORES", known), "; did you mean 'num-cores'?");
  EXPECT_EQ(suggestion("a10", known), "; did you mean 'nvidia/a10' or 'nvidia/a100'?");
  EXPECT_EQ(suggestion("metal", known), "");
  EXPECT_EQ(suggestion("", known), "");
}

namespace fs = std::filesystem;

TEST(Crc32, MatchesKnownValuesInOnePieceOrTwo) {
  const Bytes text = bytes_of("The quick brown fox jumps over the lazy dog");
  EXPECT_EQ(crc32_of(bytes_of("123456789")), 0xcbf43926);
  EXPECT_EQ(crc32_of(text), 0x414fa339);
  EXPECT_EQ(crc32_of(text.subspan(5), crc32_of(text.first(5))), 0x414fa339);
}

TEST(Text, EscapesWhatIsNotPrintable) {
  EXPECT_EQ(printable("naïve/层"), "naïve/层");
  EXPECT_EQ(printable(std::string_view("a\0\x1b\xff", 4)), R"(a\x00\x1b\xff)");
  for (const char* bad : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"})
    EXPECT_FALSE(is_utf8(bad));
  EXPECT_STREQ(invalid_input("one\n{}", std::string("t\0o", 3)).what(), "one\nt\\x00o");
}

TEST(Zip, MembersAreAlignedAndReadBack) {
  File file = File::in_memory("zip");
  ZipWriter writer(file);
  for (size_t size = 0; size < 70; ++size) writer.add(std::to_string(size), bytes_of(std::string(size, 'x')));
  writer.finish();

  const MappedFile mapping(file);
  const std::vector<ZipMember> members = read_zip(mapping.bytes());
  ASSERT_EQ(members.size(), 70);
  for (const ZipMember& member : members) {
    EXPECT_EQ(member.name, std::to_string(member.stored.size()));
    EXPECT_EQ(member.crc, crc32_of(member.stored));
    EXPECT_EQ((member.stored.data() - mapping.bytes().data()) % 64, 0);
  }
}

TEST(AtomicFile, ChangesNothingUntilCommitted) {
  const fs::path folder = fs::path(testing::TempDir()) / ("tilery files " + std::to_string(getpid()));
  fs::create_directories(folder);
  const fs::path path = folder / "file";
  write_file(path, "old");
  AtomicFile(path).file().write(bytes_of("abandoned"));
  const MappedFile old(path);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);

  fs::create_symlink(path, folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(text_of(MappedFile(path).bytes()), "new");
  EXPECT_EQ(text_of(old.bytes()), "old");
  EXPECT_THAT([&] { File::open(folder); }, testing::ThrowsMessage<Error>(testing::HasSubstr("a directory")));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace tilery
