#include "backend/c/vector_loops.h"

#include <algorithm>
#include <map>

#include "expr/polynomial.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::c {
namespace {

using namespace loop;
using expr::Op;
using fmt::format;
using source::ExpressionPrinter;

bool is_contiguous(const Expr& load, const For& loop) {
  return load.op() == Op::Load && !has_checks(load) && stride_of(load.operand(0), loop.variable) == Expr(1);
}

std::string address_of(ExpressionPrinter& out, const Expr& load) {
  out.begin(load.operands());
  return format("&{}[{}]", out.arrays.at(load.buffer()), out.index_into(load.buffer(), load.operand(0)));
}

// Opens a loop over the whole vectors, and returns their end.
int64_t open_vectors(ExpressionPrinter& out, const For& loop, int64_t width) {
  const int64_t end = *loop.extent.as_integer() / width * width;
  const std::string name = out.new_name(loop.variable.name());
  out.open(format("for (i32 {0} = 0; {0} < {1}; {0} += {2})", name, end, width));
  out.bind(loop.variable, loop.extent);
  out.define(loop.variable, name, DType::Int32);
  return end;
}

bool is_worth_vectors(const For& loop, int64_t width) {
  const int64_t extent = loop.extent.as_integer().value_or(0);
  return extent >= width && extent <= INT32_MAX / 2;
}

// sum += int32(left) * int32(right)
struct DotProduct {
  Expr sum;
  std::array<Expr, 2> factors;
};

std::optional<DotProduct> as_dot_product(const Stmt& stmt, const For& loop) {
  const Store* store = stmt.as<Store>();
  if (!store || store->buffer.dtype() != DType::Int32 || !store->indices[0].as_integer()) return std::nullopt;
  const Expr& value = store->value;
  if (value.op() != Op::Add || value.operand(0) != store->buffer(store->indices) ||
      value.operand(1).op() != Op::Mul)
    return std::nullopt;
  const DotProduct found{
      value.operand(0),
      {without_cast(value.operand(1).operand(0)), without_cast(value.operand(1).operand(1))}};
  const auto is_run = [&](const Expr& e) { return e.dtype() == DType::Int8 && is_contiguous(e, loop); };
  return std::ranges::all_of(found.factors, is_run) ? std::optional(found) : std::nullopt;
}

bool fits_a_lane(DType type) { return type == DType::Int8 || type == DType::Int16 || type == DType::Int32; }

// A function of the prelude, on lanes that hold their values sign-extended.
struct LaneOperation {
  std::string_view function;
  std::vector<Expr> operands;  // with no function, the value is that of the only one
};

std::optional<LaneOperation> as_high_product(const Expr& e) {
  const Expr& shifted = e.operand(0);
  if (e.dtype() != DType::Int32 || shifted.dtype() != DType::Int64 || shifted.op() != Op::ShiftRight ||
      shifted.operand(1).as_integer() != 32 || shifted.operand(0).op() != Op::Mul)
    return std::nullopt;
  LaneOperation product{"multiply_high4"};
  for (const Expr& wide : shifted.operand(0).operands()) {
    const bool is_short_constant =
        wide.as_integer() && wide.as_integer() == cast(DType::Int32, wide).as_integer();
    product.operands.push_back(is_short_constant ? cast(DType::Int32, wide) : without_cast(wide));
  }
  return product;
}

std::optional<LaneOperation> as_lane_operation(const Expr& e) {
  static const std::map<Op, std::string_view> kFunctions{{Op::Add, "add4"},
                                                         {Op::Sub, "subtract4"},
                                                         {Op::Mul, "multiply4"},
                                                         {Op::Neg, "negate4"},
                                                         {Op::And, "and4"},
                                                         {Op::Or, "or4"},
                                                         {Op::Xor, "xor4"},
                                                         {Op::ShiftLeft, "shift_left4"},
                                                         {Op::ShiftRight, "shift_right4"},
                                                         {Op::Min, "min4"},
                                                         {Op::Max, "max4"}};
  if (e.op() == Op::Cast) {
    if (size_in_bytes(e.operand(0).dtype()) < size_in_bytes(e.dtype()))
      return LaneOperation{"", {e.operand(0)}};
    return as_high_product(e);
  }
  const auto found = kFunctions.find(e.op());
  if (found == kFunctions.end() || (e.dtype() != DType::Int32 && e.op() != Op::Min && e.op() != Op::Max))
    return std::nullopt;
  return LaneOperation{found->second, {e.operands().begin(), e.operands().end()}};
}

class LanePrinter {
 public:
  LanePrinter(ExpressionPrinter& out, const For& loop) : out_(out), loop_(loop) {}

  bool can_print(const Expr& e) {
    if (!fits_a_lane(e.dtype())) return false;
    if (!names_.try_emplace(e).second || !contains(e, loop_.variable)) return true;
    if (e.op() == Op::Load) return e.dtype() != DType::Int16 && is_contiguous(e, loop_);
    const std::optional<LaneOperation> operation = as_lane_operation(e);
    return operation && std::ranges::all_of(operation->operands, [&](const Expr& x) { return can_print(x); });
  }

  std::string print(const Expr& e) {
    if (!names_.at(e).empty()) return names_.at(e);
    if (!contains(e, loop_.variable)) {
      out_.begin({&e, 1});
      return format("splat4({})", source::without_brackets(out_.print(e, DType::Int32)));
    }
    if (e.op() == Op::Load)
      return named(e, format("load4_{}({})", out_.type_name(e.dtype()), address_of(out_, e)));
    const LaneOperation operation = *as_lane_operation(e);
    const std::string operands = comma_list(operation.operands, [&](const Expr& x) { return print(x); });
    return operation.function.empty() ? operands : named(e, format("{}({})", operation.function, operands));
  }

 private:
  std::string named(const Expr& e, const std::string& text) {
    const std::string& name = names_.at(e) = out_.new_name("v");
    out_.line(format("const lanes {} = {};", name, text));
    return name;
  }

  ExpressionPrinter& out_;
  const For& loop_;
  std::unordered_map<Expr, std::string> names_;  // of all that it can print; empty until then
};

}  // namespace

std::optional<Body> print_dot_products(ExpressionPrinter& out, const For& loop, int64_t run) {
  if (!is_worth_vectors(loop, run) || loop.body.empty()) return std::nullopt;
  std::vector<DotProduct> products;
  std::vector<Expr> runs;
  for (const Stmt& stmt : loop.body) {
    const std::optional<DotProduct> product = as_dot_product(stmt, loop);
    if (!product || std::ranges::count(products, product->sum, &DotProduct::sum) > 0) return std::nullopt;
    products.push_back(*product);
    for (const Expr& factor : product->factors) add_once(runs, factor);
  }
  // In variables, since a compiler must assume that bytes may be those of the sums.
  std::vector<std::string> sums;
  const auto element = [&](const DotProduct& product) { return address_of(out, product.sum).substr(1); };
  for (const DotProduct& product : products)
    out.line(format("i32 {} = {};", sums.emplace_back(out.new_name("sum")), element(product)));
  const auto step = [&](const std::function<std::string(const Expr&)>& load) {
    std::vector<std::string> names(runs.size());
    for (size_t i = 0; i < products.size(); ++i) {
      const std::string factors = comma_list(products[i].factors, [&](const Expr& factor) {
        std::string& name = names[position_of(runs, factor)];
        if (name.empty()) {
          const std::string text = load(factor);
          out.line(format("const bytes {} = {};", name = out.new_name("run"), text));
        }
        return name;
      });
      out.line(format("{0} = add_dot_product({0}, {1});", sums[i], factors));
    }
  };
  const int64_t end = open_vectors(out, loop, run);
  step([&](const Expr& factor) { return format("load_bytes({})", address_of(out, factor)); });
  out.close();
  if (const int64_t rest = *loop.extent.as_integer() - end; rest > 0) {
    step([&](const Expr& factor) {
      return format("load_first_bytes({}, {})", address_of(out, substitute(factor, {{loop.variable, end}})),
                    rest);
    });
  }
  for (size_t i = 0; i < products.size(); ++i) out.line(format("{} = {};", element(products[i]), sums[i]));
  return Body();
}

std::optional<Body> print_lanes(ExpressionPrinter& out, const For& loop) {
  const Store* store = loop.body.size() == 1 ? loop.body[0].as<Store>() : nullptr;
  if (!store || !is_worth_vectors(loop, kLanes) || has_checks(store->value)) return std::nullopt;
  const Expr element = store->buffer(store->indices);
  const auto reads_other_element = [&](const Expr& load) {
    return load.buffer() == store->buffer && load != element;
  };
  // A store of bytes truncates.
  const Expr value = element.dtype() == DType::Int8 ? without_cast(store->value) : store->value;
  LanePrinter lanes(out, loop);
  if ((element.dtype() != DType::Int8 && element.dtype() != DType::Int32) || !is_contiguous(element, loop) ||
      std::ranges::any_of(loads_in(value), reads_other_element) || !lanes.can_print(value))
    return std::nullopt;

  const int64_t end = open_vectors(out, loop, kLanes);
  const std::string vector = lanes.print(value);
  out.line(format("store4_{}({}, {});", out.type_name(element.dtype()), address_of(out, element), vector));
  out.close();

  if (loop.extent == end) return Body();
  For rest{expr::variable(loop.variable.name()), loop.extent - end, Serial{}, loop.body};
  substitute(rest.body, {{loop.variable, rest.variable + end}});
  return Body{{std::move(rest)}};
}

}  // namespace tilery::c
