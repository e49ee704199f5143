#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "onnx/testing.h"

namespace tilery::onnx {
namespace {

using enum ErrorKind;
using testing::HasSubstr;

const Message kX = input("x", {"2"});
const Message kY = output("y");
const Message kBatched =
    input("a", {"batch", "3"}) + input("b", {"batch", "3"}) + node("Add", {"a", "b"}, "y") + kY;

TEST(Import, SortsNodesAndTreatsInitializedInputsAsWeights) {
  EXPECT_EQ(imported_text(kX + input("w", {"2"}) + initializer("w", kFloat, 2, field(9, raw<float>({1, 2}))) +
                          node("Neg", {"sum"}, "y", field(3, "last")) + node("Add", {"x", "w"}, "sum") + kY),
            R"(
input %x: float32[2]
$0: float32[2] = {1, 2}
%0: float32[2] = add(%x, $0)  # sum
%1: float32[2] = neg(%0)  # last
output y = %1
)");
}

TEST(Import, KeepsNameMetadataAndUnusedInputs) {
  graph::Graph graph = import_model(model(field(2, "net") + kX + input("y", {}) + kY) +
                                    field(14, field(1, "author") + field(2, "é")));
  EXPECT_EQ(graph.name, "net");
  EXPECT_THAT(graph.metadata, testing::ElementsAre(testing::Pair("author", "é")));
  EXPECT_EQ(graph.inputs.size(), 2);
}

TEST(Import, OutputNamesPruneInputsAndUnsupportedNodes) {
  Message graph = kX + input("other", {"unbound"}) + node("Neg", {"x"}, "inner") +
                  node("Mystery", {"inner", "other"}, "y") + kY;
  EXPECT_EQ(imported_text(graph, {.output_names = {"inner", "x"}}), R"(
input %x: float32[2]
%0: float32[2] = neg(%x)  # inner
output inner = %0
output x = %x
)");
  EXPECT_THAT(importing(graph, {.output_names = {"iner"}}),
              fails_with(InvalidInput, "no tensor named 'iner'"));
  EXPECT_THAT(importing(graph, {.output_names = {"x", "x"}}), fails_with(InvalidInput, "twice"));
}

TEST(Import, BindsDimensionsByNameRangeOrShape) {
  EXPECT_THAT(imported_text(kBatched, {.dims = {{"batch", {5, 5}}}}), HasSubstr("%0: float32[5, 3]"));
  EXPECT_THAT(imported_text(kBatched, {.shapes = {{"a", {5, 3}}}}), HasSubstr("%b: float32[5, 3]"));
  EXPECT_THAT(imported_text(kBatched, {.shapes = {{"a", {5, 3}}, {"b", {1, 3}}}}),
              HasSubstr("%b: float32[1, 3]"));
  EXPECT_THAT(
      imported_text(kBatched, {.dims = {{"batch", {1, 8}}}}),
      testing::AllOf(testing::StartsWith("\ndim batch in 1..8\ninput"), HasSubstr("%0: float32[batch, 3]")));
}

TEST(Import, LeavesOtherDimensionsOpenAndUnnamedOnesIndependent) {
  EXPECT_THAT(imported_text(kBatched), HasSubstr("%0: float32[batch, 3]"));
  EXPECT_THAT(imported_text(input("y", {"", "2", ""}) + kY), HasSubstr("float32[y[0], 2, y[2]]"));
}

TEST(Import, ExplainsBadBindings) {
  EXPECT_THAT(importing(kBatched, {.dims = {{"n", {1, 1}}}}),
              fails_with(InvalidInput, "no dimension named 'n'; it has 'batch'"));
  EXPECT_THAT(importing(kBatched, {.dims = {{"batch", {3, 2}}}}), fails_with(InvalidInput, "cannot be 3..2"));
  EXPECT_THAT(importing(kBatched, {.shapes = {{"c", {1}}}}), fails_with(InvalidInput, "it has 'a', 'b'"));
  EXPECT_THAT(importing(kBatched, {.shapes = {{"a", {1}}}}), fails_with(InvalidInput, "rank 2"));
  EXPECT_THAT(importing(kBatched, {.shapes = {{"a", {1, 4}}}}),
              fails_with(InvalidInput, "fixes axis 1 at 3"));
  EXPECT_THAT(importing(kBatched, {.shapes = {{"a", {INT64_MAX, 3}}}}),
              fails_with(InvalidInput, "too large"));
  EXPECT_THAT(importing(kBatched, {.shapes = {{"a", {1, 3}}}, .dims = {{"batch", {2, 2}}}}),
              fails_with(InvalidInput, "another size"));
}

TEST(Import, RefusesBrokenGraphsByName) {
  EXPECT_THAT(importing(node("Neg", {"z"}, "y") + node("Neg", {"y"}, "z") + kY),
              fails_with(InvalidModel, "node 'y' (Neg): it is part of a cycle"));
  EXPECT_THAT(importing(node("Neg", {"z"}, "y") + kY),
              fails_with(InvalidModel, "node 'y' (Neg): its input 'z' is not defined"));
  EXPECT_THAT(importing(kX + node("Neg", {"x"}, "x") + output("x")),
              fails_with(InvalidModel, "defined elsewhere"));
  EXPECT_THAT(importing(kX + kY), fails_with(InvalidModel, "output 'y' is not defined"));
  EXPECT_THAT(importing(kX), fails_with(InvalidModel, "no outputs"));
  EXPECT_THAT(importing(kX + node("Add", {"x"}, "y") + kY), fails_with(InvalidModel, "input 1 is missing"));
  EXPECT_THAT(importing(kX + input("i", {"2"}, 7) + node("Add", {"x", "i"}, "y") + kY),
              fails_with(InvalidModel, "float32 and int64"));
  EXPECT_THAT(importing(input("\xff", {}) + kY), fails_with(InvalidModel, "UTF-8"));
}

TEST(Import, RefusesWhatItDidNotRead) {
  Message axis = field(5, field(1, "axis") + field(20, 2) + field(3, 0));
  EXPECT_THAT(importing(kX + node("Neg", {"x"}, "y", axis) + kY),
              fails_with(Unsupported, "attribute 'axis'"));
  EXPECT_THAT(importing(kX + node("Neg", {"x", "x"}, "y") + kY), fails_with(InvalidModel, "one too many"));
  EXPECT_THAT(importing(kX + node("Softmax", {"x"}, "y", field(5, field(1, "axis") + field(20, 1))) + kY),
              fails_with(InvalidModel, "wrong type"));
}

TEST(Import, RefusesOtherDomainsOpsetsAndTypes) {
  Message negation = kX + node("Neg", {"x"}, "y") + kY;
  EXPECT_THAT([&] { import_model(model(negation, 5)); }, fails_with(Unsupported, "opset 5"));
  EXPECT_THAT([&] { import_model(model(negation, 99)); }, fails_with(Unsupported, "opset 99"));
  EXPECT_THAT(importing(kX + node("Neg", {"x"}, "y", field(7, "com.example")) + kY),
              fails_with(Unsupported, "'com.example'"));
  EXPECT_THAT(importing(input("y", {"2"}, 8) + kY),
              fails_with(Unsupported, "input 'y': the element type string"));
}

TEST(Import, RefusesEveryTruncation) {
  Message whole = model(kX + initializer("w", kFloat, 2, field(9, raw<float>({1, 2}))) +
                        node("Add", {"x", "w"}, "y") + kY);
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT([&] { import_model(whole.substr(0, length)); }, fails_with(InvalidModel, "not an ONNX model"))
        << length;
  }
  EXPECT_THAT([] { import_model("<html>Not found</html>"); }, fails_with(InvalidModel, "not an ONNX model"));
}

TEST(Import, NoChangedByteIsAnInternalError) {
  Message whole = model(kX + initializer("shape", 7, 2, field(7, 1) + field(7, -1)) +
                        node("Reshape", {"x", "shape"}, "y") + kY);
  for (size_t position = 0; position < whole.size(); ++position) {
    for (int bit = 0; bit < 8; ++bit) {
      Message changed = whole;
      changed[position] = static_cast<char>(changed[position] ^ 1 << bit);
      try {
        import_model(changed);
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), Internal) << error.what();
      }
    }
  }
}

TEST(Import, TakesAVeryDeepModelInReverseOrder) {
  constexpr int kDepth = 20000;
  Message graph = input("0", {"2"}) + output(std::to_string(kDepth));
  for (int i = kDepth; i > 0; --i) graph += node("Neg", {std::to_string(i - 1)}, std::to_string(i));
  EXPECT_EQ(import_model(model(graph)).nodes.size(), kDepth);
}

TEST(Import, TheManualsTableOfOperatorsIsCurrent) {
  const std::string heading = "| Family | Operators |\n|---|---|\n";
  std::string table = heading;
  for (const auto& [title, operators] : supported_operators())
    table += fmt::format("| {} | `{}` |\n", title, fmt::join(operators, "` `"));

  std::stringstream file;
  file << std::ifstream(OPERATORS_MANUAL).rdbuf();
  std::string manual = file.str();
  size_t start = manual.find(heading);
  ASSERT_NE(start, std::string::npos);
  size_t length = manual.find("\n\n", start) + 1 - start;
  if (std::getenv("TILERY_UPDATE_MANUAL") != nullptr) {
    std::ofstream(OPERATORS_MANUAL) << manual.replace(start, length, table);
  } else {
    EXPECT_EQ(manual.substr(start, length), table) << "Set TILERY_UPDATE_MANUAL=1 to rewrite the table.";
  }
}

}  // namespace
}  // namespace tilery::onnx
