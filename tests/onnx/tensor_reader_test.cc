#include <cstdlib>
#include <fstream>

#include "onnx/testing.h"

namespace tilery::onnx {
namespace {

namespace fs = std::filesystem;
using enum ErrorKind;
using testing::HasSubstr;

Message only_weight(int type, const Message& data, int64_t length = 2) {
  return initializer("w", type, length, data) + output("w");
}

TEST(Tensors, ComeFromEveryStorageField) {
  Message unpacked;
  protozero::pbf_writer(unpacked).add_float(4, 1.5);
  EXPECT_THAT(imported_text(only_weight(kFloat, unpacked + unpacked)), HasSubstr("float32[2] = {1.5, 1.5}"));
  EXPECT_THAT(imported_text(only_weight(kFloat, field(4, raw<float>({1, -2})))),
              HasSubstr("float32[2] = {1, -2}"));
  EXPECT_THAT(imported_text(only_weight(11, field(10, raw<double>({0.1, 2})))),
              HasSubstr("float64[2] = {0.1, 2}"));
  EXPECT_THAT(imported_text(only_weight(3, field(5, -128) + field(5, 7))), HasSubstr("int8[2] = {-128, 7}"));
  EXPECT_THAT(imported_text(only_weight(9, field(5, std::string("\1\0", 2)))), HasSubstr("bool[2] = {1, 0}"));
  EXPECT_THAT(imported_text(only_weight(10, field(5, 0x3c00) + field(5, 0xc000))),
              HasSubstr("float16[2] = {1, -2}"));
  EXPECT_THAT(imported_text(only_weight(7, field(7, INT64_MIN), 1)), HasSubstr("{-9223372036854775808}"));
  EXPECT_THAT(imported_text(only_weight(13, field(11, -1), 1)), HasSubstr("{18446744073709551615}"));
  EXPECT_THAT(imported_text(only_weight(kFloat, {}, 0)), HasSubstr("float32[0] = {}"));
}

TEST(Tensors, PointIntoTheModel) {
  std::string data = raw<float>({1, 2});
  Message encoded = model(only_weight(kFloat, field(9, data)));
  graph::Graph graph = import_bytes({bytes_of(encoded)});
  EXPECT_EQ(graph.outputs[0].value.storage()->bytes.data(), &bytes_of(encoded)[encoded.find(data)]);
}

TEST(Tensors, MustHoldWhatTheyDeclare) {
  EXPECT_THAT(importing(only_weight(kFloat, field(9, "short"))),
              fails_with(InvalidModel, "initializer 'w': a tensor of type float32[2] needs 8 bytes"));
  EXPECT_THAT(importing(only_weight(kFloat, field(5, 1) + field(5, 2))),
              fails_with(InvalidModel, "not for it"));
  EXPECT_THAT(importing(only_weight(kFloat, {}, int64_t{1} << 62)), fails_with(InvalidModel, "too large"));
  EXPECT_THAT(importing(only_weight(9, field(9, "\1\2"))), fails_with(InvalidModel, "other than 0 and 1"));
}

class ExternalData : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "external-data-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root_ = pattern;
  }
  void TearDown() override { fs::remove_all(root_); }

  fs::path write(const fs::path& name, const std::string& contents) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << contents;
    return root_ / name;
  }

  static Message referring_to(const std::string& location, const std::string& offset = "1") {
    return only_weight(kFloat, field(14, 1) + field(13, field(1, "location") + field(2, location)) +
                                   field(13, field(1, "offset") + field(2, offset)));
  }

  auto opening(const Message& graph) const {
    return [path = write("model/model.onnx", model(graph))] { return to_string(import_file(path)); };
  }

  const std::string data_ = "?" + raw<float>({3, 4});
  fs::path root_;
};

TEST_F(ExternalData, LoadsUnalignedFromASubfolder) {
  write("model/weights/data", data_);
  EXPECT_THAT(opening(referring_to("weights/data"))(), HasSubstr("{3, 4}"));
}

TEST_F(ExternalData, FollowsLinksToTheFolderWhereTheModelLies) {
  write("blobs/1", model(referring_to("data")));
  write("blobs/2", data_);
  fs::path snapshot = root_ / "snapshots/main";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/1", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/2", snapshot / "data");
  EXPECT_THAT(to_string(import_file(snapshot / "model.onnx")), HasSubstr("{3, 4}"));
}

TEST_F(ExternalData, StaysInTheModelsFolder) {
  fs::path outside = write("model-sibling/data", data_);
  fs::create_directories(root_ / "model");
  fs::create_symlink(outside, root_ / "model/link");
  for (const char* location :
       {"../model-sibling/data", "sub/../../model-sibling/data", outside.c_str(), "link"}) {
    EXPECT_THAT(opening(referring_to(location)), fails_with(InvalidModel, "outside the model's folder"))
        << location;
  }
}

TEST_F(ExternalData, MustBeThereInFull) {
  write("model/data", data_);
  EXPECT_THAT(opening(referring_to("missing")),
              fails_with(InvalidModel, "cannot open its external data 'missing'"));
  EXPECT_THAT(opening(referring_to(".")), fails_with(InvalidModel, "unusable"));
  EXPECT_THAT(opening(referring_to("data", "2")), fails_with(InvalidModel, "too short"));
  EXPECT_THAT(opening(referring_to("data", "18446744073709551615")), fails_with(InvalidModel, "too short"));
  EXPECT_THAT(opening(referring_to("data", "-1")), fails_with(InvalidModel, "not a number of bytes"));
  EXPECT_THAT(importing(referring_to("data")), fails_with(InvalidInput, "given by its path"));
}

}  // namespace
}  // namespace tilery::onnx
