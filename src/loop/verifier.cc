#include "loop/verifier.h"

#include <unordered_set>

#include "loop/printer.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), scope_(function.dims) {
    defined_.insert(function.inputs.begin(), function.inputs.end());
    // Plain loops may read what an earlier iteration stored; only running them can tell.
    for_each_stmt(function.body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) defined_.insert(store->buffer);
      if (const auto* allocation = stmt.as<Allocate>()) defined_.insert(allocation->buffer);
    });
  }

  void verify(const Body& body) {
    const size_t outer_scope = scope_.size();
    for (const Stmt& stmt : body) verify(stmt);
    scope_.resize(outer_scope);
  }

 private:
  void require(bool condition, std::string_view subject, std::string_view fault) const {
    if (!condition) throw internal_error("{} {} in\n{}", subject, fault, to_string(function_));
  }

  void verify(const Stmt& stmt) {
    const size_t outer_scope = scope_.size();
    if (const auto* block = stmt.as<Block>()) {
      require(block->value.type() == expr::Type{block->output.dtype()}, block->output.name(),
              "has a value of another type");
      require(extents_of(block->spatial) == block->output.shape(), block->output.name(),
              "has axes of another shape");
      require(block->combiner.has_value() != block->reduced.empty(), block->output.name(),
              "needs both reduced axes and a combiner");
      for (const auto& [variable, binding] : bindings_of(*block)) scope_.push_back(variable);
    }
    if (const auto* store = stmt.as<Store>()) {
      const bool fits =
          store->value.dtype() == store->buffer.dtype() && store->indices.size() == store->buffer.rank();
      require(fits, store->buffer.name(), "is stored to with the wrong type or rank");
    }
    for (const Expr& root : exprs_of(stmt)) {
      for (const Expr& variable : variables_in(root))
        require(has(scope_, variable), variable.name(), "is not bound");
    }
    if (const Buffer written = buffer_written_by(stmt); written.defined()) {
      require(!has(function_.inputs, written), written.name(), "is an input but is written");
      defined_.insert(written);
    }
    for (const Buffer& read : buffers_read_by(stmt)) {
      require(defined_.contains(read) || size_in_bytes(read) == 0, read.name(),
              "is read before it is written");
    }
    if (const auto* loop = stmt.as<For>()) {
      require(loop->extent.type() == expr::Type{DType::Index}, loop->variable.name(),
              "has an extent that is no index");
      scope_.push_back(loop->variable);
    }
    for (const Body* body : bodies_of(stmt)) verify(*body);
    scope_.resize(outer_scope);
    if (const auto* let = stmt.as<Let>()) {
      require(let->variable.type() == let->value.type(), let->variable.name(), "is bound to another type");
      scope_.push_back(let->variable);
    }
  }

  const Function& function_;
  std::vector<Expr> scope_;
  std::unordered_set<Buffer> defined_;
};

}  // namespace

void verify(const Function& function) { Verifier(function).verify(function.body); }

}  // namespace tilery::loop
