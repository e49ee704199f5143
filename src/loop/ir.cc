#include "loop/ir.h"

#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {

Expr identity_of(Combiner combiner, DType type) {
  switch (combiner) {
    case Combiner::Sum: return expr::integer(type, 0);
    case Combiner::Product: return expr::integer(type, 1);
    case Combiner::Min: return expr::highest(type);
    case Combiner::Max: return expr::lowest(type);
  }
  throw internal_error("unknown combiner");
}

Expr combine(Combiner combiner, const Expr& a, const Expr& b) {
  switch (combiner) {
    case Combiner::Sum: return a + b;
    case Combiner::Product: return a * b;
    case Combiner::Min: return minimum(a, b);
    case Combiner::Max: return maximum(a, b);
  }
  throw internal_error("unknown combiner");
}

std::string Offloaded::name() const {
  return fmt::format("{}{}", is_mock ? kMockPrefix : "", kNames.at(static_cast<size_t>(kind)));
}

std::optional<Offloaded> Offloaded::named(std::string_view name) {
  const bool is_mock = name.starts_with(kMockPrefix);
  if (is_mock) name.remove_prefix(kMockPrefix.size());
  if (!has(kNames, name)) return std::nullopt;
  return Offloaded{static_cast<Kind>(position_of(kNames, name)), is_mock};
}

}  // namespace tilery::loop
