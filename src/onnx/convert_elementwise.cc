#include <cmath>

#include "graph/elements.h"
#include "onnx/converters.h"
#include "onnx/tensor_reader.h"
#include "ops/activation.h"
#include "ops/computation.h"
#include "ops/storage.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;

struct Parameter {
  std::string_view attribute;
  float otherwise;
};

// Before opset 7, the second input lined up with the first from `axis` on, not at its end.
Value aligned_input(Builder& g, NodeReader& node, size_t i) {
  Value x = node.input(i);
  if (node.opset() >= 7 || i != 1 || !node.flag("broadcast") || !node.has("axis")) return x;
  int rank = node.input(0).rank();
  return ops::unsqueeze(g, x, ops::axis_range(x.rank(), rank - to_axis(node.integer("axis"), rank)));
}

// The node's inputs come first, then the float attributes.
Converter direct(const ops::Elementwise& op, std::vector<Parameter> parameters = {}) {
  return [&op, parameters = std::move(parameters)](Builder& g, NodeReader& node) -> Values {
    Values inputs;
    while (inputs.size() + parameters.size() < op.arity)
      inputs.push_back(aligned_input(g, node, inputs.size()));
    if (parameters.empty()) return {g.add(op, inputs)};

    // A 16-bit type would round the parameters.
    DType dtype = inputs[0].dtype();
    if (!is_float(dtype)) throw invalid_model("cannot take inputs of type {}", name_of(dtype));
    inputs[0] = ops::cast(g, inputs[0], ops::working_type(dtype));
    for (const auto& [name, otherwise] : parameters)
      inputs.push_back(scalar(inputs[0].dtype(), node.real(name, otherwise)));
    return {ops::cast(g, g.add(op, inputs), dtype)};
  };
}

Converter logical(const ops::Elementwise& op) {
  return [&op](Builder& g, NodeReader& node) {
    DType dtype = node.input(0).dtype();
    if (dtype != DType::Bool) throw invalid_model("cannot take inputs of type {}", name_of(dtype));
    return direct(op)(g, node);
  };
}

Value combine_all(Builder& g, const ops::Elementwise& op, const Values& inputs) {
  Value total = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) total = g.add(op, {total, inputs[i]});
  return total;
}

Converter variadic(const ops::Elementwise& op) {
  return [&op](Builder& g, NodeReader& node) -> Values { return {combine_all(g, op, node.all_inputs())}; };
}

Converter sum(bool averages) {
  return [averages](Builder& g, NodeReader& node) -> Values {
    Values inputs = node.all_inputs();
    DType dtype = inputs[0].dtype();
    ops::expect_same_dtype(types_of(inputs), ops::Domain::Number);
    for (Value& input : inputs) input = ops::cast(g, input, ops::working_type(dtype));
    Value total = combine_all(g, ops::kAdd, inputs);
    if (averages)
      total = g.add(ops::kDiv, {total, scalar(total.dtype(), static_cast<double>(inputs.size()))});
    return {ops::cast(g, total, dtype)};
  };
}

// The type in which a base and an exponent of different types lose nothing.
DType power_type(const Value& base, const Value& exponent) {
  if (base.dtype() == exponent.dtype()) return base.dtype();
  if (!is_float(base.dtype())) return is_float(exponent.dtype()) ? DType::Float64 : DType::Int64;
  // The usual exponent is a small constant, which the base's type holds exactly.
  std::optional<Expr> only = graph::as_single_constant(exponent);
  if (only && cast(exponent.dtype(), cast(base.dtype(), *only)) == *only) return base.dtype();
  bool float32_suffices = base.dtype() != DType::Float64 &&
                          size_in_bytes(exponent.dtype()) <= (is_float(exponent.dtype()) ? 4 : 2);
  return float32_suffices ? DType::Float32 : DType::Float64;
}

Values power(Builder& g, NodeReader& node) {
  Value base = node.input(0);
  Value exponent = aligned_input(g, node, 1);
  if (base.dtype() == DType::Bool || exponent.dtype() == DType::Bool)
    throw invalid_model("cannot take inputs of type bool");
  DType common = power_type(base, exponent);
  return {ops::cast(g, g.add(ops::kPow, {ops::cast(g, base, common), ops::cast(g, exponent, common)}),
                    base.dtype())};
}

Values mod(Builder& g, NodeReader& node) {
  return direct(node.flag("fmod") ? ops::kRem : ops::kMod)(g, node);
}

Values bit_shift(Builder& g, NodeReader& node) {
  if (!node.has("direction")) throw invalid_model("the attribute 'direction' is missing");
  return direct(node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ops::kShiftLeft : ops::kShiftRight)(
      g, node);
}

Values gelu(Builder& g, NodeReader& node) {
  return direct(node.choice("approximate", {"none", "tanh"}) == "tanh" ? ops::kGeluTanh : ops::kGelu)(g,
                                                                                                      node);
}

Values prelu(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Value slope = node.input(1);
  // Before opset 7, a list had a slope for each channel.
  if (node.opset() < 7 && slope.rank() == 1)
    slope = ops::unsqueeze(g, slope, ops::axis_range(1, x.rank() - 1));
  Value y = g.add(ops::kLeakyRelu, {x, slope});
  if (y.rank() != x.rank()) throw invalid_model("the slope has a higher rank than the input");
  return {ops::reshape(g, y, x.shape())};
}

Value decoded(Builder& g, const Value& x) { return ops::cast(g, x, ops::arithmetic_type(x.dtype())); }

Values is_nan(Builder& g, NodeReader& node) { return {g.add(ops::kIsNan, {decoded(g, node.input(0))})}; }

Values shrink(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  DType dtype = ops::expect_same_dtype({x}, ops::Domain::Number);
  DType working = is_float(dtype) ? ops::working_type(dtype) : DType::Float64;
  Value y = g.add(ops::kShrink, {ops::cast(g, x, working), scalar(working, node.real("lambd", 0.5F)),
                                 scalar(working, node.real("bias", 0))});
  return {ops::cast(g, y, dtype)};
}

Values bit_cast(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  DType to = dtype_from_onnx(node.integer("to"));
  if (x.dtype() == to) return {x};
  if (ops::bits_in(x.dtype()) != ops::bits_in(to))
    throw invalid_model("{} and {} have different sizes", name_of(x.dtype()), name_of(to));
  return {ops::tabulate(g, "bit_cast", {x}, {to, x.shape()}, [to](ops::Buffers in, const ops::Indices& at) {
    Expr bits = in[0].dtype() == DType::Bool ? cast(DType::UInt8, in[0](at)) : in[0](at);
    return bitcast(to == DType::Bool ? DType::UInt8 : to, bits);
  })};
}

Values is_inf(Builder& g, NodeReader& node) {
  Value x = decoded(g, node.input(0));
  ops::expect_same_dtype({&x.type(), 1}, ops::Domain::Float);
  // Nothing equals NaN.
  Value positive = scalar(x.dtype(), node.flag("detect_positive", true) ? INFINITY : NAN);
  Value negative = scalar(x.dtype(), node.flag("detect_negative", true) ? -INFINITY : NAN);
  return {g.add(ops::kOr, {g.add(ops::kEqual, {x, positive}), g.add(ops::kEqual, {x, negative})})};
}

Values clip(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  auto limit = [&](const ops::Elementwise& op, std::string_view attribute, size_t input) {
    if (node.opset() < 11 && node.has(attribute))
      x = g.add(op, {x, scalar(x.dtype(), node.real(attribute, 0))});
    if (node.opset() >= 11 && node.has_input(input))
      x = g.add(op, {x, ops::reshape(g, node.input(input), {})});
  };
  limit(ops::kMax, "min", 1);
  limit(ops::kMin, "max", 2);
  return {x};
}

Values where(Builder& g, NodeReader& node) {
  return {g.add(ops::Where{}, {node.input(0), node.input(1), node.input(2)})};
}

Values cast_to(Builder& g, NodeReader& node, DType dtype) {
  ops::Narrowing narrowing{.saturates = node.flag("saturate", true)};
  std::string_view rounding = node.choice("round_mode", {"up", "down", "nearest"});
  if (rounding == "down") narrowing.rounding = ops::Narrowing::Rounding::Down;
  if (rounding == "nearest") narrowing.rounding = ops::Narrowing::Rounding::Nearest;
  return {ops::narrow(g, node.input(0), dtype, narrowing)};
}

Values cast(Builder& g, NodeReader& node) { return cast_to(g, node, dtype_from_onnx(node.integer("to"))); }

Values cast_like(Builder& g, NodeReader& node) { return cast_to(g, node, node.input(1).dtype()); }

Values identity(Builder&, NodeReader& node) { return {node.input(0)}; }

}  // namespace

ConverterTable elementwise_converters() {
  using namespace ops;
  return {
      {"Abs", direct(kAbs)},
      {"Acos", direct(kAcos)},
      {"Acosh", direct(kAcosh)},
      {"Add", direct(kAdd)},
      {"And", logical(kAnd)},
      {"Asin", direct(kAsin)},
      {"Asinh", direct(kAsinh)},
      {"Atan", direct(kAtan)},
      {"Atanh", direct(kAtanh)},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", direct(kAnd)},
      {"BitwiseNot", direct(kNot)},
      {"BitwiseOr", direct(kOr)},
      {"BitwiseXor", direct(kXor)},
      {"Cast", onnx::cast},
      {"CastLike", cast_like},
      {"Ceil", direct(kCeil)},
      {"Celu", direct(kCelu, {{"alpha", 1}})},
      {"Clip", clip},
      {"Cos", direct(kCos)},
      {"Cosh", direct(kCosh)},
      {"Div", direct(kDiv)},
      {"Elu", direct(kElu, {{"alpha", 1}})},
      {"Equal", direct(kEqual)},
      {"Erf", direct(kErf)},
      {"Exp", direct(kExp)},
      {"Floor", direct(kFloor)},
      {"Gelu", gelu},
      {"Greater", direct(kGreater)},
      {"GreaterOrEqual", direct(kGreaterEqual)},
      {"HardSigmoid", direct(kHardSigmoid, {{"alpha", 0.2F}, {"beta", 0.5F}})},
      {"HardSwish", direct(kHardSwish)},
      {"Identity", identity},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"LeakyRelu", direct(kLeakyRelu, {{"alpha", 0.01F}})},
      {"Less", direct(kLess)},
      {"LessOrEqual", direct(kLessEqual)},
      {"Log", direct(kLog)},
      {"Max", variadic(kMax)},
      {"Mean", sum(/*averages=*/true)},
      {"Min", variadic(kMin)},
      {"Mish", direct(kMish)},
      {"Mod", mod},
      {"Mul", direct(kMul)},
      {"Neg", direct(kNeg)},
      {"Not", logical(kNot)},
      {"Or", logical(kOr)},
      {"PRelu", prelu},
      {"Pow", onnx::power},
      {"Reciprocal", direct(kReciprocal)},
      {"Relu", direct(kRelu)},
      {"Round", direct(kRound)},
      {"Selu", direct(kSelu, {{"alpha", 1.6732632F}, {"gamma", 1.050701F}})},
      {"Shrink", shrink},
      {"Sigmoid", direct(kSigmoid)},
      {"Sign", direct(kSign)},
      {"Sin", direct(kSin)},
      {"Sinh", direct(kSinh)},
      {"Softplus", direct(kSoftplus)},
      {"Softsign", direct(kSoftsign)},
      {"Sqrt", direct(kSqrt)},
      {"Sub", direct(kSub)},
      {"Sum", sum(/*averages=*/false)},
      {"Swish", direct(kSwish, {{"alpha", 1}})},
      {"Tan", direct(kTan)},
      {"Tanh", direct(kTanh)},
      {"ThresholdedRelu", direct(kThresholdedRelu, {{"alpha", 1}})},
      {"Where", where},
      {"Xor", logical(kXor)},
  };
}

}  // namespace tilery::onnx
