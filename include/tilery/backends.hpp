// Back ends that take over parts of a model, in C++17. docs/backends.md is the manual.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace tilery::api {
class Graph;
}

namespace tilery::api::backends {

// Describes the nodes that lead to a tensor. A label names that tensor in a match, and all patterns with one
// label match the same tensor.
struct Pattern {
  enum class Kind { Any, Constant, Operator, Either };

  Kind kind = Kind::Any;
  std::string op;
  std::vector<Pattern> parts;
  std::string label;
};

inline Pattern anything(std::string label = "") { return {Pattern::Kind::Any, "", {}, std::move(label)}; }
inline Pattern constant(std::string label = "") {
  return {Pattern::Kind::Constant, "", {}, std::move(label)};
}
// The inputs of "add", "mul", "min" and "max" match in either order.
inline Pattern op(std::string name, std::vector<Pattern> inputs, std::string label = "") {
  return {Pattern::Kind::Operator, std::move(name), std::move(inputs), std::move(label)};
}
inline Pattern either(std::vector<Pattern> choices, std::string label = "") {
  return {Pattern::Kind::Either, "", std::move(choices), std::move(label)};
}

struct Size {
  int64_t fixed = 0;
  int dim = -1;  // if it is not negative, the size is that element of the function's `dims`

  bool is_fixed() const { return dim < 0; }
  // In C: "64" or "dims[0]".
  std::string text() const {
    return is_fixed() ? std::to_string(fixed) : "dims[" + std::to_string(dim) + "]";
  }
  bool operator==(const Size& other) const { return fixed == other.fixed && dim == other.dim; }
  bool operator!=(const Size& other) const { return !(*this == other); }
};

// Dense and row-major.
struct Tensor {
  // Inputs come first and then outputs, so for those it is a position in the function's `buffers`.
  int id = 0;
  std::string dtype;
  std::vector<Size> shape;
  bool is_constant = false;
  std::optional<double> number;  // of a constant that has one element
};

struct Node {
  std::string op;
  std::map<std::string, std::vector<int64_t>> attributes;
  std::vector<Tensor> inputs;
  Tensor output;
  std::map<std::string, double> real_attributes;
};

struct Match {
  std::string rule;
  std::vector<Node> nodes;                // in an order in which they can run; only the last is used outside
  std::map<std::string, Tensor> tensors;  // by label
};

// What a back end is asked to implement. Equal regions are implemented once.
struct Region {
  std::string function;  // a name for it
  std::string target;
  std::string variant;
  std::vector<Match> matches;  // one, unless the back end merges
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

struct Source {
  std::string text;
  std::string format = "c";  // or "cc", "cpp" or "cu"
  std::vector<std::string> flags;
};

struct Loops;

// The code for a region. Unless it has loops, it defines
//   int32_t function(void* const* buffers, const int64_t* dims, const void* context)
// Sources and objects that several modules have in common are linked once.
struct Module {
  std::vector<Source> sources;
  std::vector<std::string> objects;    // the contents of object files and static libraries
  std::shared_ptr<const Loops> loops;  // from `loops_of`
  std::string function;                // if it is not the region's
  std::vector<std::string> libraries;  // shared ones, by their SONAME
  // Further buffers, after the outputs. Only their types and shapes count.
  std::vector<Tensor> workspaces;
  // By the id of an input or output: axis i of its buffer is axis `order[i]` of the tensor.
  std::map<int, std::vector<int>> layouts;
};

// A graph of kernels and driver calls, which has the region's inputs and outputs.
std::shared_ptr<const Loops> loops_of(const Graph& graph);

struct Rule {
  std::string name;
  Pattern pattern;
  std::function<bool(const Match&)> accepts;  // may be empty
};

struct Backend {
  std::string name;
  std::vector<Rule> rules;  // earlier ones win, and then larger matches
  std::function<Module(const Region&)> implement;
  std::string device = "cpu";  // or "cuda"
  bool merges = false;         // neighbouring matches into one region
  // May be empty. Names ways to implement a region, the default first, for measurement to choose from.
  std::function<std::vector<std::string>(const Region&)> variants;
  bool first_valid = false;  // variant, and not the fastest
};

}  // namespace tilery::api::backends

#pragma GCC visibility pop
