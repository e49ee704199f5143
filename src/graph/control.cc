#include "graph/control.h"

#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "graph/fold.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::graph {
namespace {

// Gives a region an input for each value of the enclosing graphs that it uses, and returns those values.
Values close_over(Graph& region) {
  std::unordered_map<Value, Value> local;
  for (const NamedValue& input : region.inputs) local[input.value] = input.value;
  Values captured;
  auto localize = [&](Value& value) {
    if (value.storage()) return;
    const auto [found, is_new] = local.try_emplace(value);
    if (is_new) {
      found->second = Builder(region).input(fmt::format("outer{}", captured.size()), value.type());
      captured.push_back(value);
    }
    value = found->second;
  };
  for (const auto& node : region.nodes) {
    std::ranges::for_each(node->inputs, localize);
    node->derives_weights = node->derives_weights && can_derive_weights(*node);
    for (const Value& result : node->results) local[result] = result;
  }
  for (NamedValue& output : region.outputs) localize(output.value);
  return captured;
}

void set_outputs(Builder& region, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i) region.output(fmt::format("result{}", i), values[i]);
}

// Whether a size means something outside a region, which itself defines `own` and what its nodes define.
bool is_known_outside(const Expr& size, const Graph& region, const std::vector<Expr>& own = {}) {
  return std::ranges::none_of(variables_in(size), [&](const Expr& variable) {
    return has(own, variable) || std::ranges::any_of(region.nodes, [&](const auto& node) {
             const HostOperator* host = as_host_operator(*node);
             return host && has(host->defines, variable);
           });
  });
}

void expect_compatible(const TensorType& a, const TensorType& b, std::string_view what) {
  const std::string message = fmt::format("{} is {} or {}", what, to_string(a), to_string(b));
  if (a.dtype != b.dtype) throw invalid_model("{}", message);
  if (a.rank() != b.rank()) throw unsupported("{}, and a rank cannot depend on the run", message);
}

// One try at a loop's region, in which the axes marked as changing are variables.
struct Attempt {
  Graph region;
  Loop op;
  Iteration end;
};
using ChangingAxes = std::vector<std::vector<bool>>;

Attempt attempt_loop(Builder& g, const Values& initial, const ChangingAxes& changing, const LoopBody& body) {
  Attempt attempt;
  Loop& op = attempt.op;
  op.iteration = op.defines.emplace_back(g.new_size());
  Builder inside = g.for_region(attempt.region);
  Values carried;
  for (size_t i = 0; i < initial.size(); ++i) {
    TensorType& type = op.results.emplace_back(initial[i].type());
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (changing[i][axis]) type.shape[axis] = op.defines.emplace_back(g.new_size());
    }
    carried.push_back(inside.input(fmt::format("carried{}", i), type));
  }
  attempt.end = body(inside, op.iteration, carried);
  TILERY_ASSERT(attempt.end.carried.size() == initial.size());
  set_outputs(inside, attempt.end.carried);
  return attempt;
}

// Marks the axes that `test` picks, and returns whether any was not yet marked.
bool mark(ChangingAxes& changing, const std::function<bool(size_t value, size_t axis)>& test) {
  bool is_news = false;
  for (size_t i = 0; i < changing.size(); ++i) {
    for (size_t axis = 0; axis < changing[i].size(); ++axis) {
      if (!changing[i][axis] && test(i, axis)) is_news = changing[i][axis] = true;
    }
  }
  return is_news;
}

// Keeps the initial sizes for as many axes as the body leaves unchanged.
Attempt settle_loop(Builder& g, const Values& initial, const LoopBody& body) {
  ChangingAxes changing;
  for (const Value& value : initial) changing.emplace_back(value.rank());
  while (true) {
    Attempt attempt;
    try {
      attempt = attempt_loop(g, initial, changing, body);
    } catch (const Error& error) {
      // The body may do what is invalid for the initial sizes only in iterations that do not have them.
      if (error.kind() != ErrorKind::InvalidModel || !mark(changing, [](size_t, size_t) { return true; }))
        throw;
      continue;
    }
    const Values& next = attempt.end.carried;
    for (size_t i = 0; i < initial.size(); ++i)
      expect_compatible(initial[i].type(), next[i].type(), fmt::format("carried value {}", i));
    if (!mark(changing,
              [&](size_t i, size_t axis) { return next[i].shape()[axis] != initial[i].shape()[axis]; }))
      return attempt;
  }
}

}  // namespace

std::vector<Buffer> HostOperator::compute(loop::Builder&, Buffers, Types) const {
  throw internal_error("a node of the host program was taken for a kernel");
}

std::string ReadSizes::attributes() const { return expr::to_string(defines); }
std::string If::attributes() const { return expr::to_string(condition); }

std::string Loop::attributes() const {
  return fmt::format("{} < {}, while {}", iteration.name(), expr::to_string(limit),
                     expr::to_string(proceeds));
}

const HostOperator* as_host_operator(const Node& node) {
  if (node.op.structure() != Structure::Opaque) return nullptr;
  if (const auto* op = node.op.as<ReadSizes>()) return op;
  if (const auto* op = node.op.as<If>()) return op;
  return node.op.as<Loop>();
}

Values branch(Builder& g, const Expr& condition, const Arm& then, const Arm& otherwise) {
  If op;
  op.condition = simplify(condition);
  if (const std::optional<int64_t> known = op.condition.as_integer())
    return (*known != 0 ? then : otherwise)(g);

  std::vector<Graph> regions(2);
  Values inputs;
  for (size_t i = 0; i < regions.size(); ++i) {
    Builder inside = g.for_region(regions[i]);
    set_outputs(inside, (i == 0 ? then : otherwise)(inside));
    std::ranges::copy(close_over(regions[i]), std::back_inserter(inputs));
  }
  if (regions[0].outputs.size() != regions[1].outputs.size())
    throw invalid_model("the branches differ in their number of results");
  for (size_t i = 0; i < regions[0].outputs.size(); ++i) {
    TensorType& type = op.results.emplace_back(regions[0].outputs[i].value.type());
    const TensorType& other = regions[1].outputs[i].value.type();
    expect_compatible(type, other, fmt::format("result {}", i));
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] != other.shape[axis]) type.shape[axis] = op.defines.emplace_back(g.new_size());
    }
  }
  return g.add_node(std::move(op), std::move(inputs), std::move(regions));
}

Values repeat(Builder& g, const Expr& limit, const Values& initial, const LoopBody& body) {
  auto [region, op, end] = settle_loop(g, initial, body);
  op.carried = initial.size();
  op.limit = simplify(limit);
  op.proceeds = simplify(end.proceeds);
  for (const Value& scanned : end.scanned) {
    region.outputs.push_back({fmt::format("result{}", region.outputs.size()), scanned});
    TensorType& type = op.results.emplace_back(scanned.type());
    for (Expr& size : type.shape) {
      if (!is_known_outside(size, region, op.defines)) size = op.defines.emplace_back(g.new_size());
    }
    // A loop that cannot stop early has a length that is known before it runs.
    type.shape.insert(type.shape.begin(), op.proceeds.as_integer() == 1 && op.limit != INT64_MAX
                                              ? maximum(op.limit, 0)
                                              : op.iteration);
  }
  Values inputs = initial;
  std::ranges::copy(close_over(region), std::back_inserter(inputs));
  std::vector<Graph> regions;
  regions.push_back(std::move(region));
  return g.add_node(std::move(op), std::move(inputs), std::move(regions));
}

}  // namespace tilery::graph
