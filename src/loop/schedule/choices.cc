#include "loop/schedule/choices.h"

#include "expr/traverse.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

constexpr double kCostOfTheUnusual = 1.03;

}  // namespace

int64_t choose_number(const Chooser& chooser, const std::string& decision, int64_t usual,
                      const std::vector<int64_t>& others) {
  std::vector<int64_t> numbers{usual};
  for (const int64_t other : others) add_once(numbers, other);
  return choose(chooser, decision, numbers,
                [&](int64_t number) { return Option{{number}, number == usual ? 1 : kCostOfTheUnusual}; });
}

double typical(const Expr& size) {
  if (size.as_integer()) return static_cast<double>(*size.as_integer());
  const Expr value = rewrite(size, [](const Expr& e) {
    if (e.op() != expr::Op::Variable) return e;
    return Expr(std::clamp(kTypicalDimension, e.declared_range().min, e.declared_range().max));
  });
  return static_cast<double>(value.as_integer().value_or(kTypicalDimension));
}

double typical_count(std::span<const Axis> axes) {
  double count = 1;
  for (const Axis& axis : axes) count *= typical(axis.extent);
  return count;
}

}  // namespace tilery::loop
