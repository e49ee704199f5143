#include "backend/gpu/backend.h"

#include <algorithm>

#include "backend/gpu/source/dialect.h"
#include "graph/control.h"
#include "loop/builder.h"
#include "loop/lower/plain_arithmetic.h"
#include "loop/schedule/choices.h"
#include "loop/walk.h"
#include "ops/matmul.h"
#include "support/lists.h"

namespace tilery::gpu {
namespace {

using graph::Node;
using graph::Structure;

// For workspaces and the word that failed checks set.
constexpr size_t kSpareBuffers = 3;
constexpr size_t kMostNodes = 96;

struct Census {
  int products = 0;  // of two values that are no weights
  int rows = 0;
  int others = 0;
};

Census take_census(graph::Nodes nodes) {
  Census census;
  for (const Node* node : nodes) {
    const Structure structure = node->op.structure();
    if (node->op.as<ops::MatMul>() && std::ranges::none_of(node->inputs, &graph::Value::is_weight)) {
      ++census.products;
    } else if (structure == Structure::Reduction) {
      ++census.rows;
    } else if (structure == Structure::Contraction || structure == Structure::Window ||
               structure == Structure::Opaque) {
      ++census.others;
    }
  }
  return census;
}

}  // namespace

bool Backend::supports(const Node& node) const {
  if (as_host_operator(node)) return true;
  for (const graph::Value& value : concatenated(node.inputs, node.results)) {
    if (has(target_.lacking_types, source::optional_type_of(value.dtype()))) return false;
  }
  const loop::Function function = function_of(node);
  bool needs_library = false;
  for_each_stmt(function.body, [&](const loop::Stmt& stmt) {
    needs_library |= std::ranges::any_of(exprs_of(stmt), loop::needs_math_library);
  });
  return !has_plain_loops(function) && (!needs_library || dialect_of(target_.kind).has_math_library);
}

bool Backend::supports_arguments(size_t buffers, size_t dims) const {
  return buffers + kSpareBuffers <= static_cast<size_t>(target_.most_buffers) &&
         dims < static_cast<size_t>(target_.most_scalars);
}

bool Backend::wants_chain(graph::Nodes producer, const graph::Value&, graph::Nodes consumer) const {
  const Census first = take_census(producer);
  const Census second = take_census(consumer);
  if (first.others + second.others > 0 || producer.size() + consumer.size() > kMostNodes) return false;
  const bool scores_meet_softmax =
      first.products == 1 && first.rows == 0 && second.rows > 0 && second.products <= 1;
  const bool softmax_meets_values =
      first.rows > 0 && first.products <= 1 && second.products == 1 && second.rows == 0;
  return scores_meet_softmax || softmax_meets_values;
}

}  // namespace tilery::gpu
