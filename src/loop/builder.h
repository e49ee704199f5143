#pragma once

#include <functional>
#include <unordered_set>

#include "loop/ir.h"

namespace tilery::loop {

// Writes a function as a sequence of stages. Names are hints: they are cleaned and made unique.
class Builder {
 public:
  using Element = std::function<Expr(const Indices& at)>;
  using Term = std::function<Expr(const Indices& at, const Indices& over)>;

  explicit Builder(std::string name);

  Buffer input(std::string_view name, DType dtype, Shape shape);

  // Tensor expressions, which can be fused and scheduled.
  Buffer compute(std::string_view name, Shape shape, const Element& element);
  Buffer reduce(std::string_view name, Shape shape, Combiner combiner, const Shape& over, const Term& term);

  // Plain loops, for what is no tensor expression. They run as written. A `temporary` starts uninitialised;
  // one of rank 0 serves as a mutable variable.
  Buffer temporary(std::string_view name, DType dtype, Shape shape);
  void store(const Buffer& buffer, Indices at, const Expr& value);
  Expr let(std::string_view name, const Expr& value);
  void for_each(const Shape& extents, const std::function<void(const Indices&)>& body);
  void repeat_while(const Expr& condition, const std::function<void()>& body);
  void when(const Expr& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise = {});

  // Leads the message of every check in later stages, so that a failure names the user's node.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // An output that is an input, or that is listed twice, is copied.
  Function finish(const std::vector<Buffer>& outputs) &&;

 private:
  std::string unique_name(std::string_view hint);
  Buffer add_block(std::string_view name, Shape shape, std::optional<Combiner> combiner, const Shape& over,
                   const Term& term);
  Body nested(const std::function<void()>& write);
  Expr with_origin(const Expr& root) const;

  Function function_;
  std::unordered_set<std::string> names_;
  std::string origin_;
  int depth_ = 0;
};

}  // namespace tilery::loop
