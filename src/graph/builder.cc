#include "graph/builder.h"

#include <algorithm>

#include "expr/simplify.h"
#include "graph/control.h"
#include "graph/elements.h"
#include "graph/fold.h"
#include "graph/symbolic_evaluation.h"
#include "loop/builder.h"
#include "support/error.h"

namespace tilery::graph {
namespace {

constexpr int64_t kMostSizesRead = 65536;

// Widens integers for ReadSizes.
struct ToInt64 {
  static constexpr std::string_view name = "to_int64";
  static constexpr Structure structure = Structure::View;

  TensorType infer(Types inputs, Assertions&) const { return {DType::Int64, inputs[0].shape}; }
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
    return b.compute(name, result.shape,
                     [&](const expr::Indices& at) { return cast(DType::Int64, inputs[0](at)); });
  }
  bool operator==(const ToInt64&) const = default;
};

std::optional<Shape> known_sizes(const Value& tensor, int64_t count) {
  if (count > 0 && !has_known_elements(tensor)) return std::nullopt;
  Shape sizes;
  for (int64_t i = 0; i < count; ++i) sizes.push_back(to_index(element_of(tensor, i)));
  return std::ranges::all_of(sizes, host_can_compute) ? std::optional(sizes) : std::nullopt;
}

}  // namespace

Builder Builder::for_region(Graph& region) const {
  Builder inside(region);
  inside.set_sources(sources_);
  return inside;
}

Expr Builder::new_size(expr::Interval range) {
  return expr::dimension(fmt::format("{}#{}", sources_.empty() ? "size" : sources_.front(), sizes_made_++),
                         range);
}

Shape Builder::read_sizes(const Value& tensor, expr::Interval range) {
  const std::optional<int64_t> count = static_element_count(tensor.shape());
  if (!is_integer(tensor.dtype()) && tensor.dtype() != DType::Bool) {
    throw invalid_model("sizes must be integers, but are {}", to_string(tensor.type()));
  }
  if (!count || *count > kMostSizesRead) {
    throw unsupported("a list of sizes must have a fixed length of at most {}, but is {}", kMostSizesRead,
                      to_string(tensor.type()));
  }
  // Reading a tensor once keeps equal sizes visibly equal.
  std::optional<Shape> sizes =
      sizes_read_.contains(tensor) ? sizes_read_.at(tensor) : known_sizes(tensor, *count);
  if (sizes) {
    for (const Expr& size : *sizes) {
      require(less_equal(range.min, size) & less_equal(size, range.max),
              fmt::format("a size is outside {}..{}", range.min, range.max));
    }
    return *sizes;
  }
  ReadSizes read;
  for (int64_t i = 0; i < *count; ++i) read.defines.push_back(new_size(range));
  add_node(read, {tensor.dtype() == DType::Int64 ? tensor : add(ToInt64{}, {tensor})});
  return sizes_read_[tensor] = read.defines;
}

Expr Builder::dimension(std::string name, expr::Interval range) {
  return graph_.dims.emplace_back(expr::dimension(std::move(name), range));
}

Value Builder::input(std::string name, TensorType type) {
  check_limits(type.shape);
  Value value({.type = std::move(type)});
  graph_.inputs.push_back({std::move(name), value});
  return value;
}

void Builder::output(std::string name, Value value) {
  graph_.outputs.push_back({std::move(name), std::move(value)});
}

Value Builder::add(Operator op, Values inputs) {
  Values results = add_node(std::move(op), std::move(inputs));
  TILERY_ASSERT(results.size() == 1);
  return results[0];
}

Values Builder::add_node(Operator op, Values inputs, std::vector<Graph> regions) {
  std::unique_ptr<Node> node = make_node(std::move(op), std::move(inputs));
  node->regions = std::move(regions);
  return append(std::move(node));
}

Value Builder::add_unfolded(Operator op, Values inputs) {
  return graph_.nodes.emplace_back(make_node(std::move(op), std::move(inputs)))->results.at(0);
}

Values Builder::append(std::unique_ptr<Node>&& node) {
  if (std::optional<Values> folded = fold(*this, *node)) return *folded;
  node->derives_weights = can_derive_weights(*node);
  return graph_.nodes.emplace_back(std::move(node))->results;
}

Value Builder::elements(TensorType type, std::vector<Expr> elements) {
  for (Expr& element : elements) element = expr::cast(type.dtype, element);
  if (std::ranges::all_of(elements, [](const Expr& e) { return e.op() == expr::Op::Constant; })) {
    return constant(std::move(type), elements);
  }
  return add_unfolded(Elements{std::move(type), std::move(elements)}, {});
}

void Builder::require(const Expr& condition, std::string message) {
  Assertions assertions;
  assertions.require(condition, std::move(message));
  keep(assertions);
}

std::unique_ptr<Node> Builder::make_node(Operator op, Values inputs) {
  Assertions assertions;
  std::vector<TensorType> types = op.infer(types_of(inputs), assertions);
  keep(assertions);

  auto node =
      std::make_unique<Node>(Node{.op = std::move(op), .inputs = std::move(inputs), .sources = sources_});
  for (TensorType& type : types) {
    type.shape = canonical(std::move(type.shape));
    check_limits(type.shape);
    node->results.push_back(Value({.type = std::move(type), .producer = node.get()}));
  }
  return node;
}

void Builder::keep(const Assertions& assertions) {
  for (Assertion assertion : assertions.undecided()) {
    if (!sources_.empty())
      assertion.message = fmt::format("node '{}': {}", sources_.front(), assertion.message);
    graph_.assertions.push_back(std::move(assertion));
  }
}

}  // namespace tilery::graph
