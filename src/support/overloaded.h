#pragma once

namespace tilery {

// Joins lambdas into one visitor for std::visit, so that a forgotten alternative fails to compile.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace tilery
