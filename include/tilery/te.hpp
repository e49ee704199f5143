// Tensor expressions and their schedules, in C++17. docs/kernels.md is the manual. Everything here may throw
// tilery::api::Error. Element types have NumPy's names: "float32".
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "tilery/runtime.hpp"

#pragma GCC visibility push(default)

namespace tilery::api {

// A cheap, copyable reference to something that only the library can look into.
template <class State>
class Handle {
 public:
  explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}
  const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

// A copy of some dense, row-major elements.
struct Constant {
  std::string dtype;
  std::vector<int64_t> shape;
  std::string bytes;
};

template <class Element>
Constant constant(const std::vector<Element>& elements, std::vector<int64_t> shape, std::string dtype) {
  return {std::move(dtype), std::move(shape),
          std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element))};
}

namespace te {

struct ExprState;
struct TensorState;
struct KernelState;
struct ScheduleState;

// One element, or one size. A number takes the type of what it meets.
class Expr : public Handle<const ExprState> {
 public:
  using Handle::Handle;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Expr(Number number) : Expr(literal(static_cast<Widened<Number>>(number))) {}

  std::string dtype() const;  // "index" for sizes and positions
  std::string text() const;
  bool is_integer_constant() const;
  int64_t integer() const;

 private:
  template <class Number>
  using Widened = std::conditional_t<std::is_same_v<Number, bool>, bool,
                                     std::conditional_t<std::is_integral_v<Number>, int64_t, double>>;
  static Expr literal(bool value);
  static Expr literal(int64_t value);
  static Expr literal(double value);
};

using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;

// A size that is known only when the kernel or the graph runs. The same name and range give the same one.
Expr dim(const std::string& name, int64_t low = 0, int64_t high = INT64_MAX);
// Runs over [0, extent) inside a reduction.
Expr reduce_axis(const Expr& extent);

// An operation by its name, such as "add", "floor_div", "less", "where" or "erf".
Expr apply(const std::string& operation, const std::vector<Expr>& operands);
Expr cast(const Expr& value, const std::string& dtype);
// With "sum", "prod", "min" or "max".
Expr reduce(const std::string& combiner, const Expr& term, const std::vector<Expr>& axes);

inline Expr sum(const Expr& term, const std::vector<Expr>& axes) { return te::reduce("sum", term, axes); }
// Evaluates only the one chosen, so the condition may guard an index.
inline Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  return te::apply("where", {condition, a, b});
}
inline Expr operator-(const Expr& a) { return te::apply("neg", {a}); }
inline Expr operator+(const Expr& a, const Expr& b) { return te::apply("add", {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return te::apply("sub", {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return te::apply("mul", {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return te::apply("div", {a, b}); }
inline Expr operator&(const Expr& a, const Expr& b) { return te::apply("and", {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return te::apply("or", {a, b}); }
inline Expr operator<(const Expr& a, const Expr& b) { return te::apply("less", {a, b}); }
inline Expr operator<=(const Expr& a, const Expr& b) { return te::apply("less_equal", {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }

class Tensor : public Handle<const TensorState> {
 public:
  using Handle::Handle;

  std::string name() const;
  std::string dtype() const;
  Shape shape() const;

  Expr at(const Indices& indices) const;
  template <class... Index>
  Expr operator()(const Index&... indices) const {
    return at({Expr(indices)...});
  }
};

Tensor placeholder(const Shape& shape, const std::string& dtype = "float32", const std::string& name = "x");
// Known when compiling, so a schedule may pack it then.
Tensor weight(Constant value, const std::string& name = "w");
Tensor compute(const Shape& shape, const std::function<Expr(const Indices&)>& element,
               const std::string& name = "t");

// A function from placeholders to computed tensors. It is scheduled automatically, unless it comes from
// Schedule::kernel.
class Kernel : public Handle<const KernelState> {
 public:
  using Handle::Handle;
  Kernel(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
         const std::string& name = "kernel");
};

// How the threads of a GPU's block share a tile of a sum of products. The sizes are powers of two.
struct GpuTile {
  int64_t rows;
  int64_t columns;
  int64_t depth;  // of the slices of the factors that pass through shared memory
  int64_t thread_rows;
  int64_t thread_columns;
  int64_t stages = 1;  // 2 for double buffering
  bool tensor_cores = false;
};

// A kernel's loops, and the steps that have rewritten them. Blocks and loops are known by their names. An
// illegal step throws, and changes nothing. Copies share their state.
class Schedule : public Handle<ScheduleState> {
 public:
  // With a trace, replays it.
  explicit Schedule(const Kernel& kernel, const std::string& trace = "");
  // The steps that Tilery itself takes.
  static Schedule automatic(const Kernel& kernel, const std::string& target = "cpu");

  Kernel kernel() const;
  std::string text() const;   // the loops
  std::string trace() const;  // to save

  std::vector<std::string> blocks() const;
  std::string block(const Tensor& tensor) const;
  std::vector<std::string> loops(const std::string& block) const;  // all around it, outermost first

  // `tail` is "shrink", "balance" or "overlap". Returns the outer and the inner loop.
  std::pair<std::string, std::string> split(const std::string& loop, int64_t factor,
                                            const std::string& tail = "shrink");
  std::string fuse(const std::vector<std::string>& loops);
  void reorder(const std::vector<std::string>& loops);

  void parallel(const std::string& loop);
  void unroll(const std::string& loop);
  void vectorize(const std::string& loop, int lanes);
  void tensorize(const std::string& loop, int lanes);
  void prefetch(const std::string& loop, const std::string& across, int64_t panels_ahead = 1);
  void bind(const std::string& loop, const std::string& axis);
  void cooperate(const std::string& block, const GpuTile& tile,
                 const std::vector<std::string>& recompute = {});
  void pragma(const std::string& loop, const std::string& name, int64_t value = 0);

  void compute_inline(const std::string& block);
  void compute_at(const std::string& block, const std::string& loop);
  void precompute(const std::string& block);

  // `scope` is "global", "shared" or "local", or one of VTA's buffers.
  void set_scope(const std::string& block, const std::string& scope);
  // These three return the block that they make.
  std::string cache_read(const std::string& block, int operand, const std::string& scope = "global");
  std::string cache_write(const std::string& block, const std::string& scope = "global");
  std::string rfactor(const std::string& loop, int at = -1);
  // The one operand of the block's value that reads the tensor.
  int operand_reading(const std::string& block, const Tensor& tensor) const;

  void merge_dimensions(const std::string& block, int first, int count);
  void cut_into_panels(const std::string& block, int64_t width, int at = 0);

 private:
  using Handle::Handle;
};

}  // namespace te
}  // namespace tilery::api

#pragma GCC visibility pop
