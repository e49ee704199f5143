// Operators that compute each element from the same position of their broadcast inputs.
#pragma once

#include "ops/common.h"
#include "ops/formula.h"

namespace tilery::ops {

using Operands = std::span<const Expr>;

// All inputs have one type. Parameters, such as a leaky ReLU's slope, are further inputs.
struct Elementwise {
  static constexpr Structure structure = Structure::Map;

  std::string_view name;
  size_t arity;
  Domain domain;
  // Sees its operands in their working type, and returns that type or bool.
  Expr (*element)(Operands x);

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Elementwise permuted(const Axes&) const { return *this; }
  bool operator==(const Elementwise& other) const { return name == other.name && element == other.element; }
};

// (condition, a, b)
struct Where {
  static constexpr std::string_view name = "where";
  static constexpr Structure structure = Structure::Map;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Where permuted(const Axes&) const { return *this; }
  bool operator==(const Where&) const = default;
};

struct Cast {
  static constexpr std::string_view name = "cast";
  static constexpr Structure structure = Structure::Map;

  DType to;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Cast permuted(const Axes&) const { return *this; }
  bool operator==(const Cast&) const = default;
};

// Adds a node only if the type differs.
Value cast(graph::Builder& g, const Value& x, DType to);

template <expr::Op kOp>
Expr primitive(Operands x) {
  return expr::apply(kOp, {x.begin(), x.end()});
}

Expr divide(Operands x);
Expr truncated_remainder(Operands x);
Expr floored_remainder(Operands x);
Expr power(Operands x);
Expr sign(Operands x);

inline constexpr Elementwise kCopy{"copy", 1, Domain::Any, [](Operands x) { return x[0]; }};

inline constexpr Elementwise kAdd{"add", 2, Domain::Number, primitive<expr::Op::Add>};
inline constexpr Elementwise kSub{"sub", 2, Domain::Number, primitive<expr::Op::Sub>};
inline constexpr Elementwise kMul{"mul", 2, Domain::Number, primitive<expr::Op::Mul>};
inline constexpr Elementwise kDiv{"div", 2, Domain::Number, divide};
inline constexpr Elementwise kRem{"rem", 2, Domain::Number, truncated_remainder};
inline constexpr Elementwise kMod{"mod", 2, Domain::Integer, floored_remainder};
inline constexpr Elementwise kPow{"pow", 2, Domain::Number, power};
inline constexpr Elementwise kMin{"min", 2, Domain::Number, primitive<expr::Op::Min>};
inline constexpr Elementwise kMax{"max", 2, Domain::Number, primitive<expr::Op::Max>};
inline constexpr Elementwise kNeg{"neg", 1, Domain::Number, primitive<expr::Op::Neg>};
inline constexpr Elementwise kAbs{"abs", 1, Domain::Number, primitive<expr::Op::Abs>};
inline constexpr Elementwise kSign{"sign", 1, Domain::Number, sign};
inline constexpr Elementwise kReciprocal{"reciprocal", 1, Domain::Float, [](Operands x) { return 1 / x[0]; }};

inline constexpr Elementwise kEqual{"equal", 2, Domain::Comparable, primitive<expr::Op::Equal>};
inline constexpr Elementwise kLess{"less", 2, Domain::Number, primitive<expr::Op::Less>};
inline constexpr Elementwise kLessEqual{"less_equal", 2, Domain::Number, primitive<expr::Op::LessEqual>};
inline constexpr Elementwise kGreater{"greater", 2, Domain::Number,
                                      [](Operands x) { return less(x[1], x[0]); }};
inline constexpr Elementwise kGreaterEqual{"greater_equal", 2, Domain::Number,
                                           [](Operands x) { return less_equal(x[1], x[0]); }};
inline constexpr Elementwise kIsNan{"is_nan", 1, Domain::Float,
                                    [](Operands x) { return ~equal(x[0], x[0]); }};

inline constexpr Elementwise kAnd{"and", 2, Domain::Bits, primitive<expr::Op::And>};
inline constexpr Elementwise kOr{"or", 2, Domain::Bits, primitive<expr::Op::Or>};
inline constexpr Elementwise kXor{"xor", 2, Domain::Bits, primitive<expr::Op::Xor>};
inline constexpr Elementwise kNot{"not", 1, Domain::Bits, primitive<expr::Op::Not>};
inline constexpr Elementwise kShiftLeft{"shift_left", 2, Domain::Integer, primitive<expr::Op::ShiftLeft>};
inline constexpr Elementwise kShiftRight{"shift_right", 2, Domain::Integer, primitive<expr::Op::ShiftRight>};

inline constexpr Elementwise kFloor{"floor", 1, Domain::Float, primitive<expr::Op::Floor>};
inline constexpr Elementwise kCeil{"ceil", 1, Domain::Float, primitive<expr::Op::Ceil>};
inline constexpr Elementwise kRound{"round", 1, Domain::Float, primitive<expr::Op::Round>};
inline constexpr Elementwise kSqrt{"sqrt", 1, Domain::Float, primitive<expr::Op::Sqrt>};
inline constexpr Elementwise kExp{"exp", 1, Domain::Float, primitive<expr::Op::Exp>};
inline constexpr Elementwise kLog{"log", 1, Domain::Float, primitive<expr::Op::Log>};
inline constexpr Elementwise kErf{"erf", 1, Domain::Float, primitive<expr::Op::Erf>};
inline constexpr Elementwise kSin{"sin", 1, Domain::Float, primitive<expr::Op::Sin>};
inline constexpr Elementwise kCos{"cos", 1, Domain::Float, primitive<expr::Op::Cos>};
inline constexpr Elementwise kTan{"tan", 1, Domain::Float, primitive<expr::Op::Tan>};
inline constexpr Elementwise kAsin{"asin", 1, Domain::Float, primitive<expr::Op::Asin>};
inline constexpr Elementwise kAcos{"acos", 1, Domain::Float, primitive<expr::Op::Acos>};
inline constexpr Elementwise kAtan{"atan", 1, Domain::Float, primitive<expr::Op::Atan>};
inline constexpr Elementwise kSinh{"sinh", 1, Domain::Float, primitive<expr::Op::Sinh>};
inline constexpr Elementwise kCosh{"cosh", 1, Domain::Float, primitive<expr::Op::Cosh>};
inline constexpr Elementwise kTanh{"tanh", 1, Domain::Float, primitive<expr::Op::Tanh>};
inline constexpr Elementwise kAsinh{"asinh", 1, Domain::Float, primitive<expr::Op::Asinh>};
inline constexpr Elementwise kAcosh{"acosh", 1, Domain::Float, primitive<expr::Op::Acosh>};
inline constexpr Elementwise kAtanh{"atanh", 1, Domain::Float, primitive<expr::Op::Atanh>};

}  // namespace tilery::ops
