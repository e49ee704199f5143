// Changes the main graph of an encoded ONNX model. Whatever it is not told to change is copied as bytes, so
// fields that Tilery does not know survive.
#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "onnx/import.h"
#include "support/bytes.h"

namespace tilery::quantize {

class ModelEditor {
 public:
  struct Node {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::string op_type;
    std::vector<std::pair<std::string, std::string>> attributes;  // name, encoded attribute
    std::string other_fields;                                     // encoded
    std::vector<std::string_view> captures;

    void add_attribute(const std::string& name, int64_t integer);
    void remove_attribute(std::string_view name);
  };

  // It keeps referring to both.
  ModelEditor(const onnx::ModelFile& file, const onnx::ModelProto& proto);

  // One that no tensor of the model has.
  std::string fresh_name(const std::string& wanted);
  // Returns its name.
  std::string add_constant(const std::string& wanted_name, DType dtype, std::span<const int64_t> shape,
                           Bytes elements);

  // Its outputs may change only through `rename_output`.
  Node& producer_of(std::string_view tensor) { return *producers_.at(std::string(tensor)); }
  void rename_output(std::string_view tensor, const std::string& name);
  void remove_producer_of(std::string_view tensor);
  // The node goes straight after the producer of its first input, or first if there is none.
  void add_node(Node node);

  // Without the constants and nodes that have lost their last reader, and with external initializers inside.
  std::string encode() const;

 private:
  using Names = std::unordered_set<std::string_view>;

  void insert(std::list<Node>::iterator position, Node node);
  Names abandoned_tensors() const;
  std::string encode_graph() const;

  const onnx::ModelFile& file_;
  const onnx::ModelProto& proto_;
  std::string_view model_;
  std::list<Node> nodes_;
  std::unordered_map<std::string, std::list<Node>::iterator> producers_;
  std::vector<std::string> constants_;  // encoded
  std::unordered_set<std::string> names_;
};

}  // namespace tilery::quantize
