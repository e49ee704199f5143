// Walks over statements.
#pragma once

#include <functional>

#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/ir.h"

namespace tilery::loop {

// The bodies directly inside a statement.
std::vector<Body*> bodies_of(Stmt& stmt);
std::vector<const Body*> bodies_of(const Stmt& stmt);

// The expressions that a statement itself evaluates: not those of its bodies, nor the variables that it
// binds.
std::vector<Expr*> exprs_of(Stmt& stmt);
std::vector<Expr> exprs_of(const Stmt& stmt);

// Visits parents before their children.
void for_each_stmt(Body& body, const std::function<void(Stmt&)>& visit);
void for_each_stmt(const Body& body, const std::function<void(const Stmt&)>& visit);

// Offers each loop, outermost first, for replacement by other statements, which are not searched again. The
// analyzer knows the loops around it.
using LoopExpansion = std::function<std::optional<Body>(For&, expr::Analyzer&)>;
void expand_loops(Body& body, const LoopExpansion& expand);
void expand_loops(Body& body, const LoopExpansion& expand, expr::Analyzer& analyzer);

// Replaces every expression of every statement.
void map_exprs(Body& body, const std::function<Expr(const Expr&)>& change);
void substitute(Body& body, const expr::Substitution& replacements);
// Replaces every load from `buffer` by an expression of its indices.
void replace_loads(Body& body, const Buffer& buffer, const std::function<Expr(const Indices&)>& replacement);

// The distinct loads in an expression, inner ones first.
std::vector<Expr> loads_in(const Expr& e);
// What `e` converts, if it is a conversion.
Expr without_cast(const Expr& e);
// The value with each load's indices made one, to show how memory is walked.
Expr with_flat_loads(const Expr& value, expr::Analyzer& analyzer);
// How many loads are contiguous along a variable, less those that jump.
int contiguity(const Expr& flat_value, const Expr& variable);
// These two look at the statement itself, not its bodies.
std::vector<Buffer> buffers_read_by(const Stmt& stmt);
Buffer buffer_written_by(const Stmt& stmt);  // undefined if there is none

bool reduces_over(const Block& block, const For& loop);
bool is_thread_loop(const For& loop);
// Whether the function has statements other than blocks and the loops around them.
bool has_plain_loops(const Function& function);
// From each axis's variable to its binding.
expr::Substitution bindings_of(const Block& block);
// Tells the analyzer the ranges of a block's axes.
void bind_axes(expr::Analyzer& analyzer, const Block& block);

// Simplifies each block's value within the ranges of its axes.
void simplify_blocks(Body& body);

// Wraps a block, whose bindings this sets, in one serial loop per axis. The loops have names like "relu.i0".
Stmt loop_nest(Block block);

// Unbound axes, named "i0", "i1", ... for the letter 'i'.
std::vector<Axis> make_axes(char letter, const Shape& extents);
Indices variables_of(const std::vector<Axis>& axes);
Shape extents_of(const std::vector<Axis>& axes);

}  // namespace tilery::loop
