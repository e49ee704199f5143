#include "loop/generalize.h"

#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {

Generalized generalize(Function function) {
  Generalized result{{}, function.dims};
  expr::Substitution dims;
  for (size_t i = 0; i < function.dims.size(); ++i) {
    Expr& dim = function.dims[i];
    dim = dims[dim] = expr::dimension("d" + std::to_string(i), dim.declared_range());
  }

  std::unordered_map<Buffer, Buffer> buffers;
  auto renamed = [&](const Buffer& buffer) {
    auto [found, is_new] = buffers.try_emplace(buffer);
    if (is_new) {
      Shape shape = buffer.shape();
      for (Expr& extent : shape) extent = simplify(substitute(extent, dims));
      found->second = Buffer(buffer.name(), buffer.dtype(), std::move(shape));
    }
    return found->second;
  };
  for (std::vector<Buffer>* list : {&function.inputs, &function.outputs, &function.constants}) {
    for (Buffer& buffer : *list) buffer = renamed(buffer);
  }

  for_each_stmt(function.body, [&](Stmt& stmt) {
    if (auto* store = stmt.as<Store>()) store->buffer = renamed(store->buffer);
    if (auto* loop = stmt.as<For>()) loop->extent = simplify(substitute(loop->extent, dims));
    if (auto* block = stmt.as<Block>()) {
      block->output = renamed(block->output);
      for (Axis& axis : block->spatial) axis.extent = simplify(substitute(axis.extent, dims));
      for (Axis& axis : block->reduced) axis.extent = simplify(substitute(axis.extent, dims));
    }
  });
  map_exprs(function.body, [&](const Expr& root) {
    const Expr general = rewrite(substitute(root, dims), [&](const Expr& e) {
      return e.op() == expr::Op::Load ? renamed(e.buffer())({e.operands().begin(), e.operands().end()}) : e;
    });
    return with_numbered_checks(general, result.checks);
  });
  result.function = std::move(function);
  return result;
}

}  // namespace tilery::loop
