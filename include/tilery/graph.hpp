// Graphs of operators, in C++17. docs/graphs.md is the manual. Everything here may throw tilery::api::Error.
#pragma once

#include <map>
#include <optional>
#include <variant>

#include "tilery/te.hpp"

#pragma GCC visibility push(default)

namespace tilery::api {

struct GraphState;
struct BuilderState;
class GraphBuilder;
class Attribute;

using Attributes = std::map<std::string, Attribute>;

// Gives the kernel for one node of an ONNX model, from placeholders like the node's inputs.
using CustomOperator =
    std::function<te::Kernel(const std::vector<te::Tensor>& inputs, const Attributes& attributes)>;
// By "domain::Type", or by type alone in the standard domain.
using CustomOperators = std::map<std::string, CustomOperator>;

// A finished graph. It can be compiled, tuned, and called in a builder, any number of times.
class Graph : public Handle<const GraphState> {
 public:
  using Handle::Handle;
  Graph(const te::Kernel& kernel);

  static Graph from_onnx(const std::string& path, const CustomOperators& custom_ops = {});
  static Graph from_onnx_bytes(std::string model, const CustomOperators& custom_ops = {});

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  std::string text() const;
};

class Attribute {
 public:
  using Variant = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Constant, Graph>;

  template <class Held, class = std::enable_if_t<std::is_constructible_v<Variant, Held>>>
  Attribute(Held held) : value(std::move(held)) {}
  Attribute(std::initializer_list<int64_t> list) : value(std::vector<int64_t>(list)) {}

  Variant value;
};

// A tensor in a builder; or a sequence or an optional, which have neither type nor shape.
class Value {
 public:
  GraphBuilder builder() const;
  bool is_tensor() const;
  std::string dtype() const;
  te::Shape shape() const;

 private:
  friend class GraphBuilder;
  Value(std::shared_ptr<BuilderState> builder, size_t id) : builder_(std::move(builder)), id_(id) {}

  std::shared_ptr<BuilderState> builder_;
  size_t id_;
};

struct NodeOptions {
  std::string name;             // for messages and profiles
  size_t outputs = 0;           // by default, those that the operator always has
  std::vector<Value> captured;  // the last inputs of the node's subgraphs
};

// Checks each node as it is added. Copies share their state.
class GraphBuilder : public Handle<BuilderState> {
 public:
  using Handle::Handle;
  explicit GraphBuilder(const std::string& name = "graph");

  // Each size is an integer or a te::dim.
  Value input(const std::string& name, const te::Shape& shape, const std::string& dtype = "float32");
  Value constant(Constant value);
  // An int64 list of sizes, such as those of Value::shape.
  Value sizes(const te::Shape& sizes);
  // A number of rank 0, with the type of `like`.
  Value scalar(const te::Expr& number, const Value& like);
  // The same value, computed on a device such as "cpu" or "cuda:1"; see docs/gpu.md.
  Value on_device(const Value& value, const std::string& device);

  // In a back end's loops: a C function that computes a tensor, given a device's handle; see
  // docs/backends.md.
  Value call_driver(const std::string& function, const std::vector<Value>& inputs, const te::Shape& shape,
                    const std::string& dtype);

  // Any ONNX operator that Tilery imports, as of the newest opset: "Conv", "com.microsoft::FastGelu".
  std::vector<Value> node(const std::string& type, const std::vector<std::optional<Value>>& inputs,
                          const Attributes& attributes = {}, const NodeOptions& options = {});
  Value op(const std::string& type, const std::vector<std::optional<Value>>& inputs,
           const Attributes& attributes = {}) {
    return node(type, inputs, attributes).front();
  }
  std::vector<Value> call(const Graph& graph, const std::vector<Value>& inputs);

  // The builder can go on afterwards.
  Graph finish(const std::vector<std::pair<std::string, Value>>& outputs) const;

 private:
  size_t id_of(const Value& value) const;
  std::vector<Value> values_from(size_t first) const;
};

// The names that GraphBuilder::node takes.
std::vector<std::string> operator_names();

inline Value matmul(const Value& a, const Value& b) { return a.builder().op("MatMul", {a, b}); }
inline Value operator-(const Value& a) { return a.builder().op("Neg", {a}); }
inline Value operator+(const Value& a, const Value& b) { return a.builder().op("Add", {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return a.builder().op("Sub", {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return a.builder().op("Mul", {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return a.builder().op("Div", {a, b}); }
inline Value operator+(const Value& a, const te::Expr& b) { return a + a.builder().scalar(b, a); }
inline Value operator-(const Value& a, const te::Expr& b) { return a - a.builder().scalar(b, a); }
inline Value operator*(const Value& a, const te::Expr& b) { return a * a.builder().scalar(b, a); }
inline Value operator/(const Value& a, const te::Expr& b) { return a / a.builder().scalar(b, a); }
inline Value operator+(const te::Expr& a, const Value& b) { return b + a; }
inline Value operator-(const te::Expr& a, const Value& b) { return b.builder().scalar(a, b) - b; }
inline Value operator*(const te::Expr& a, const Value& b) { return b * a; }
inline Value operator/(const te::Expr& a, const Value& b) { return b.builder().scalar(a, b) / b; }

}  // namespace tilery::api

#pragma GCC visibility pop
