// Works backwards from each Quantize to the Dequantize nodes that feed it. Views, pools of extremes and
// clamps commute with quantising, and what is left is one product, sum or mean, which ends in a Requantize.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "expr/simplify.h"
#include "graph/elements.h"
#include "graph/rewrite.h"
#include "ops/activation.h"
#include "ops/conv.h"
#include "ops/extend.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "passes/quantized.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Shape;
using graph::Value;
using graph::Values;

constexpr int kMostNodes = 32;
constexpr double kWidestStep = 255;
constexpr double kLargestSum = INT32_MAX;
// Two terms of a sum, each this many times a step, fit 31 bits.
constexpr double kFinestTerm = 1 << 21;
// In steps of the result, from rounding a bias.
constexpr double kLargestError = 1.0 / 16;

// The steps that are wanted, and the range that later clamps leave them.
struct Wanted {
  double scale;
  int64_t zero_point;
  int64_t low = INT8_MIN;
  int64_t high = INT8_MAX;

  int64_t step_of(double real) const {
    const double step = std::nearbyint(static_cast<float>(real / scale)) + static_cast<double>(zero_point);
    return static_cast<int64_t>(std::clamp<double>(step, low, high));
  }
};

double most_elements(const Shape& shape) { return static_cast<double>(bounds(element_count(shape)).max); }

bool commutes_with_quantizing(const graph::Operator& op) {
  const auto* reduce = op.as<ops::Reduce>();
  return op.as<ops::Reshape>() || op.as<ops::Transpose>() || op.as<ops::Slice>() || op.as<ops::Concat>() ||
         op.as<ops::Pad>() || op.as<ops::MaxPool>() || (reduce && reduce->kind == ops::Reduce::Kind::Max);
}

// Each function gives the steps of a real value, or an undefined value if that needs floats.
class IntegerWriter {
 public:
  IntegerWriter(graph::Rewriter& g, const IntegerOptions& options, std::vector<std::string> sources)
      : g_(g), options_(options), sources_(std::move(sources)) {}

  Value steps_of(const Value& real, const Wanted& wanted) {
    if (real.storage()) return of_constant(real, wanted);
    if (const std::optional<Quantized> x = uniform(real)) return of_quantized(*x, wanted);
    if (!real.producer() || --nodes_left_ < 0) return {};
    // Another user would need the floats too.
    const Value direct = g_.has_one_use(real) ? of_node(take_producer(real), wanted) : Value();
    return direct.defined() || !options_.uses_tables ? direct : by_table(real, wanted);
  }

 private:
  const Node& take_producer(const Value& value) {
    const Node& node = *value.producer();
    std::erase_if(sources_, [&](const std::string& source) { return has(node.sources, source); });
    sources_ = concatenated(node.sources, sources_);
    g_.set_sources(sources_);
    return node;
  }

  std::optional<Quantized> uniform(const Value& real) {
    const std::optional<Quantized> x = as_quantized(g_, real);
    return x && x->grid.is_uniform() ? x : std::nullopt;
  }

  Value of_constant(const Value& real, const Wanted& wanted) {
    std::optional<Numbers> numbers = numbers_of(real);
    if (!numbers) return {};
    for (double& number : numbers->values) number = static_cast<double>(wanted.step_of(number));
    return ops::expand(g_, numbers->as_constant(DType::Int8), real.shape());
  }

  Value of_quantized(const Quantized& x, const Wanted& wanted) {
    if (x.grid.scale() != wanted.scale || x.grid.zero_point() != wanted.zero_point)
      return requantize(times(x, kFinestTerm), {{}, {x.grid.scale() / kFinestTerm}}, wanted);
    Value steps = x.steps;
    if (wanted.low > INT8_MIN) steps = g_.add(ops::kMax, {steps, graph::scalar(DType::Int8, wanted.low)});
    if (wanted.high < INT8_MAX) steps = g_.add(ops::kMin, {steps, graph::scalar(DType::Int8, wanted.high)});
    return steps;
  }

  Value of_node(const Node& node, const Wanted& wanted) {
    const graph::Operator& op = node.op;
    if (op == ops::kRelu || op == ops::kMax || op == ops::kMin) return of_clamp(node, wanted);
    if (op.as<ops::Conv>() || op.as<ops::MatMul>()) return of_product(node, {}, wanted);
    if (op == ops::kAdd || op == ops::kSub) return of_sum(node, wanted);
    if (op == ops::kMul) return of_multiplication(node, wanted);
    if (!commutes_with_quantizing(op)) return of_mean(node, wanted);
    Values inputs;
    for (const Value& input : node.inputs) {
      if (!inputs.emplace_back(steps_of(input, wanted)).defined()) return {};
    }
    return g_.add(op, inputs);
  }

  Value of_clamp(const Node& node, Wanted wanted) {
    const std::optional<Numbers> limit =
        node.op == ops::kRelu ? Numbers{{}, {0}} : numbers_of(node.inputs[1]);
    if (!limit || !limit->are_equal() || node.inputs[0].type() != node.results[0].type()) return {};
    (node.op == ops::kMin ? wanted.high : wanted.low) = wanted.step_of(limit->at(0));
    return steps_of(node.inputs[0], wanted);
  }

  // A sum's step is worth its `unit`, which broadcasts against it.
  Value requantize(const Value& sums, const Numbers& units, const Wanted& wanted) {
    Numbers multipliers{units.shape}, shifts{units.shape};
    for (const double unit : units.values) {
      // Other runtimes hold the factor in a float32.
      const auto factor = ops::FixedPoint::nearest(static_cast<float>(unit / wanted.scale));
      if (!factor) return {};
      multipliers.values.push_back(factor->multiplier);
      shifts.values.push_back(factor->shift);
    }
    const bool has_long_shifts = std::ranges::min(shifts.values) >= ops::Requantize::kLeastLongShift;
    return g_.add(ops::Requantize{wanted.zero_point, wanted.low, wanted.high, options_.ties, has_long_shifts},
                  {sums, multipliers.as_constant(DType::Int32), shifts.as_constant(DType::Int8)});
  }

  Value times(const Quantized& x, double factor) {
    return g_.add(ops::kMul, {x.centered(g_), graph::scalar(DType::Int32, std::round(factor))});
  }

  // In whole units, if that changes the result little and stays within `largest`.
  static std::optional<Numbers> in_units(const Numbers& real, const Numbers& units, double largest,
                                         const Wanted& wanted) {
    Numbers whole{real.values.size() >= units.values.size() ? real.shape : units.shape};
    for (size_t i = 0; i < std::max(real.values.size(), units.values.size()); ++i) {
      const double count = whole.values.emplace_back(std::round(real.at(i) / units.at(i)));
      if (!(std::abs(count) <= largest) ||
          std::abs(count * units.at(i) - real.at(i)) > kLargestError * wanted.scale)
        return std::nullopt;
    }
    return whole;
  }

  Value of_sum(const Node& node, const Wanted& wanted) {
    const bool adds = node.op == ops::kAdd;
    for (const size_t i : {0, 1}) {
      const Value& product = node.inputs[i];
      if (adds && graph::producer_as<ops::MatMul>(product) && g_.has_one_use(product) &&
          product.type() == node.results[0].type())
        return of_product(take_producer(product), node.inputs[1 - i], wanted);
    }
    const std::array terms{uniform(node.inputs[0]), uniform(node.inputs[1])};
    if (!terms[0] && !terms[1]) return {};
    const double largest_scale =
        std::max(terms[0] ? terms[0]->grid.scale() : 0, terms[1] ? terms[1]->grid.scale() : 0);
    const Numbers unit{{}, {largest_scale / kFinestTerm}};
    if (unit.at(0) * kWidestStep > kLargestError * wanted.scale) return {};
    Values whole;
    for (const size_t i : {0, 1}) {
      if (terms[i]) {
        whole.push_back(times(*terms[i], terms[i]->grid.scale() / unit.at(0)));
        continue;
      }
      std::optional<Numbers> constant = numbers_of(node.inputs[i]);
      if (constant) constant = in_units(*constant, unit, kLargestSum - kWidestStep * kFinestTerm, wanted);
      if (!constant) return {};
      whole.push_back(constant->as_constant(DType::Int32));
    }
    return requantize(ops::expand(g_, g_.add(node.op, whole), node.results[0].shape()), unit, wanted);
  }

  Value of_multiplication(const Node& node, const Wanted& wanted) {
    const std::array factors{uniform(node.inputs[0]), uniform(node.inputs[1])};
    if (factors[0] && factors[1]) {
      return requantize(g_.add(ops::kMul, {factors[0]->centered(g_), factors[1]->centered(g_)}),
                        {{}, {factors[0]->grid.scale() * factors[1]->grid.scale()}}, wanted);
    }
    const size_t i = factors[0] ? 0 : 1;
    std::optional<Numbers> units = factors[i] ? numbers_of(node.inputs[1 - i]) : std::nullopt;
    if (!units || node.inputs[i].type() != node.results[0].type()) return {};
    for (double& unit : units->values) unit *= factors[i]->grid.scale() / kFinestTerm;
    return requantize(times(*factors[i], kFinestTerm), *units, wanted);
  }

  Value of_mean(const Node& node, const Wanted& wanted) {
    const auto* pool = node.op.as<ops::AveragePool>();
    const auto* mean = node.op.as<ops::Reduce>();
    const auto is_even = [&](const ops::Slide& slide) { return pool->divides_evenly(slide); };
    if (pool ? !std::ranges::all_of(pool->window.slides, is_even)
             : !mean || mean->kind != ops::Reduce::Kind::Mean)
      return {};
    const Shape terms = pool ? pool->window.sizes() : ops::pick(node.inputs[0].shape(), mean->axes);
    const auto count = static_cast<double>(graph::static_element_count(terms).value_or(0));
    const std::optional<Quantized> x = uniform(node.inputs[0]);
    if (!x || count == 0 || count * kWidestStep > kLargestSum) return {};
    const Value sums = pool ? g_.add(ops::SumPool{pool->window}, {x->centered(g_)})
                            : ops::reduce(g_, ops::Reduce::Kind::Sum, x->centered(g_), mean->axes);
    return requantize(sums, {{}, {x->grid.scale() / count}}, wanted);
  }

  // `added` is the bias of a matrix product, or undefined.
  Value of_product(const Node& node, const Value& added, const Wanted& wanted) {
    const auto* conv = node.op.as<ops::Conv>();
    const std::optional<Quantized> x = uniform(node.inputs[0]), w = as_quantized(g_, node.inputs[1]);
    if (!x || !w || (conv && conv->window.channels_last)) return {};
    const Shape& weights = w->steps.shape();
    const int axis = conv ? 0 : w->steps.rank() - 1;
    const double depth =
        most_elements(conv ? Shape(weights.begin() + 1, weights.end()) : Shape{weights[axis - 1]});
    const double room_for_bias =
        kLargestSum - depth * kWidestStep * (is_symmetric(*w) ? -INT8_MIN : kWidestStep);
    if (room_for_bias < 0 || !w->grid.scales.vary_only_along(axis, w->steps.rank())) return {};

    Numbers units{{std::ssize(w->grid.scales.values)}};
    for (const double scale : w->grid.scales.values)
      units.values.push_back(static_cast<float>(x->grid.scale() * scale));
    const Value real_bias = node.inputs.size() == 3 ? node.inputs[2] : added;
    std::optional<Numbers> bias = real_bias.defined() ? numbers_of(real_bias) : Numbers{{}, {0}};
    if (!bias || !bias->vary_only_along(std::max<int>(bias->shape.size(), 1) - 1, bias->shape.size()))
      return {};
    bias->shape = {std::ssize(bias->values)};
    bias = in_units(*bias, units, room_for_bias, wanted);
    if (!bias) return {};

    if (conv) units.shape.resize(weights.size() - 1, 1);
    return requantize(sums_of(conv, *x, *w, bias->as_constant(DType::Int32)), units, wanted);
  }

  static bool is_symmetric(const Quantized& w) {
    return w.grid.zero_points.are_equal() && w.grid.zero_point() == 0;
  }

  // Known weights without a zero point multiply the steps as they are, and the bias makes up for that.
  Value sums_of(const ops::Conv* conv, const Quantized& x, const Quantized& w, Value bias) {
    const bool is_direct = is_symmetric(w) && w.steps.is_weight() && (conv || w.steps.rank() == 2);
    const Values factors = is_direct ? Values{ops::cast(g_, x.steps, options_.factor_type), w.steps}
                                     : Values{x.centered(g_), w.centered(g_)};
    if (is_direct) bias = g_.add(ops::CenterBias{conv ? 0 : 1, x.grid.zero_point()}, {w.steps, bias});
    if (!conv) return g_.add(ops::kAdd, {g_.add(ops::MatMul{.widens = is_direct}, factors), bias});
    bias = ops::expand(g_, bias, {w.steps.shape()[0]});
    return g_.add(ops::Conv{conv->window, conv->groups, is_direct ? x.grid.zero_point() : 0},
                  {factors[0], factors[1], bias});
  }

  // The maps that lead to `real` from one quantised value, applied to all of its steps. The builder folds
  // them.
  Value tabulate(const Value& real, std::optional<Quantized>& source,
                 std::unordered_map<Value, Value>& done) {
    if (graph::as_single_constant(real)) return ops::reshape(g_, real, {});
    if (done.contains(real)) return done.at(real);
    if (const std::optional<Quantized> x = source ? std::nullopt : uniform(real)) {
      source = x;
      Numbers steps{{UINT8_MAX + 1}, std::vector<double>(UINT8_MAX + 1)};
      std::iota(steps.values.begin(), steps.values.end(), INT8_MIN - x->grid.zero_point());
      return done[real] = g_.add(ops::kMul, {steps.as_constant(DType::Float32),
                                             graph::scalar(DType::Float32, x->grid.scale())});
    }
    const Node* node = real.producer();
    if (!node || !node->op.as<ops::Elementwise>() || --nodes_left_ < 0) return {};
    Values inputs;
    for (const Value& input : take_producer(real).inputs) {
      if (!inputs.emplace_back(tabulate(input, source, done)).defined()) return {};
    }
    return done[real] = g_.add(node->op, inputs);
  }

  Value by_table(const Value& real, const Wanted& wanted) {
    std::optional<Quantized> source;
    std::unordered_map<Value, Value> done;
    const Value reals = tabulate(real, source, done);
    if (!reals.defined() || !reals.storage() || !source || source->steps.shape() != real.shape()) return {};
    const Value table = of_constant(reals, wanted);
    return table.defined() ? g_.add(ops::LookUp{}, {source->steps, table}) : table;
  }

  graph::Rewriter& g_;
  const IntegerOptions& options_;
  std::vector<std::string> sources_;
  int nodes_left_ = kMostNodes;
};

}  // namespace

void use_integers(graph::Graph& graph, const IntegerOptions& options) {
  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) -> std::optional<Values> {
    const std::optional<Grid> grid =
        node.op.as<ops::Quantize>() && !node.derives_weights ? grid_of(node) : std::nullopt;
    if (!grid || !grid->is_uniform()) return std::nullopt;
    const Value steps =
        IntegerWriter(g, options, node.sources).steps_of(node.inputs[0], {grid->scale(), grid->zero_point()});
    if (!steps.defined() || steps.shape() != node.results[0].shape()) return std::nullopt;
    return Values{steps_as(g, steps, node.results[0].dtype())};
  });
}

}  // namespace tilery::passes
