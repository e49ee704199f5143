// Immutable scalar and vector expressions. They are interned: equal expressions are one object.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/dtype.h"

namespace tilery::expr {

// Integer arithmetic wraps, except on DType::Index, which must not overflow. The operands of an operation
// have one type, unless its comment says otherwise.
enum class Op : uint8_t {
  Constant,
  Variable,
  Load,     // one operand per dimension of the buffer
  Cast,     // float to integer truncates and saturates, NaN giving 0; to bool is `!= 0`
  Bitcast,  // between types of one size

  Add,
  Sub,
  Mul,
  Div,       // integers truncate; a divisor of 0 gives some value and never traps, here and in the next three
  Rem,       // has the sign of the dividend
  FloorDiv,  // integers only
  FloorMod,  // integers only; has the sign of the divisor
  Min,       // NaN propagates
  Max,       // NaN propagates
  MulAdd,    // a * b + c, rounded once or twice
  Neg,
  Abs,

  Equal,  // comparisons with NaN are false
  Less,
  LessEqual,

  And,  // these four are bitwise, on bool and integers
  Or,
  Xor,
  Not,
  ShiftLeft,   // a count outside [0, bits) shifts every bit out
  ShiftRight,  // arithmetic for signed types

  Select,      // (bool, a, b); evaluates both a and b
  IfThenElse,  // (bool, a, b); evaluates only the one chosen, so the condition may guard a load
  Checked,     // (bool, a): a, but the kernel fails with a message when the condition is false

  // Floats only.
  Floor,
  Ceil,
  Round,  // ties to even
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Pow,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,

  // Vectors, which only lowering makes.
  Broadcast,   // (scalar)
  Ramp,        // (base, stride): base, base + stride, ...
  MaskedLoad,  // (flat index, mask); lanes that are masked off read nothing and are zero
  // Each int32 lane holds two int16, and gives the sum of their two products.
  DotPairs,
  SumLanes,  // these four fold a vector into a scalar
  ProductLanes,
  MinLanes,
  MaxLanes,
};

struct Type {
  DType element;
  int lanes = 1;
  bool operator==(const Type&) const = default;
};

// A closed range of integers. The extremes of int64 stand for "unbounded".
struct Interval {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
  bool operator==(const Interval&) const = default;
};

struct Node;
class Buffer;

class Expr {
 public:
  Expr() = default;
  // Integers convert to index constants, so that `i + 1` and `Shape{2, 3}` read naturally.
  template <std::integral Integer>
  Expr(Integer index) : Expr(from_index(static_cast<int64_t>(index))) {}
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  bool defined() const { return node_ != nullptr; }
  Op op() const;
  Type type() const;
  DType dtype() const { return type().element; }
  int lanes() const { return type().lanes; }
  std::span<const Expr> operands() const;
  const Expr& operand(size_t i) const { return operands()[i]; }

  // The value of an integer or bool constant (a uint64 as its bits), and of a float constant.
  std::optional<int64_t> as_integer() const;
  std::optional<double> as_float() const;

  const std::string& name() const;     // of a Variable
  Interval declared_range() const;     // of a Variable
  const Buffer& buffer() const;        // of a Load or MaskedLoad
  const std::string& message() const;  // of a Checked

  // Structural equality. `equal(a, b)` builds a comparison.
  bool operator==(const Expr&) const = default;
  const Node* node() const { return node_.get(); }

 private:
  static Expr from_index(int64_t index);
  std::shared_ptr<const Node> node_;
};

// A total order that depends on structure and on the order in which variables were made, never on addresses.
bool precedes(const Expr& a, const Expr& b);

using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;

// Leaves. Every call of `variable` or `dimension` gives a new variable, whatever its name.
Expr integer(DType type, int64_t value);  // converted to `type`, which may be a float type
Expr real(DType type, double value);      // rounded to the float type
Expr boolean(bool value);
Expr lowest(DType type);  // -infinity for floats
Expr highest(DType type);
Expr variable(std::string name, Type type = {DType::Index});
Expr dimension(std::string name, Interval range = {0, INT64_MAX});

// Builds any operation whose type follows from its operands, and folds it if they are constants. An index
// constant among operands of another type takes their type, so `x * 2` works for every x.
Expr apply(Op op, std::vector<Expr> operands);

// `like` with other operands, which may have another number of lanes.
Expr with_operands(const Expr& like, std::vector<Expr> operands);

Expr cast(DType type, const Expr& value);
Expr bitcast(DType type, const Expr& value);
// Make the result feed what the condition protects, such as a load's index: that orders the two.
Expr checked(const Expr& condition, const Expr& value, std::string message);
Expr broadcast(const Expr& scalar, int lanes);
Expr ramp(const Expr& base, const Expr& stride, int lanes);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
inline Expr operator-(const Expr& a) { return apply(Op::Neg, {a}); }
inline Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
inline Expr operator^(const Expr& a, const Expr& b) { return apply(Op::Xor, {a, b}); }
inline Expr operator~(const Expr& a) { return apply(Op::Not, {a}); }
inline Expr operator<<(const Expr& a, const Expr& b) { return apply(Op::ShiftLeft, {a, b}); }
inline Expr operator>>(const Expr& a, const Expr& b) { return apply(Op::ShiftRight, {a, b}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
inline Expr less(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr less_equal(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
// Use these two on indices: the simplifier knows their algebra, and not that of Div and Rem.
inline Expr floor_div(const Expr& a, const Expr& b) { return apply(Op::FloorDiv, {a, b}); }
inline Expr floor_mod(const Expr& a, const Expr& b) { return apply(Op::FloorMod, {a, b}); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a + (b - 1), b); }
inline Expr minimum(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr maximum(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr mul_add(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::MulAdd, {a, b, c}); }
inline Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return apply(Op::Select, {condition, a, b});
}
inline Expr if_then_else(const Expr& condition, const Expr& a, const Expr& b) {
  return apply(Op::IfThenElse, {condition, a, b});
}

}  // namespace tilery::expr

template <>
struct std::hash<tilery::expr::Expr> {
  size_t operator()(const tilery::expr::Expr& e) const noexcept { return std::hash<const void*>()(e.node()); }
};
