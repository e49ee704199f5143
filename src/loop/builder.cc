#include "loop/builder.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "loop/walk.h"
#include "support/error.h"

namespace tilery::loop {
namespace {

Shape simplified(Shape shape) {
  for (Expr& extent : shape) extent = simplify(extent);
  return shape;
}

// The variables that nothing in the function binds, in order of first use.
std::vector<Expr> free_variables(const Function& function) {
  std::vector<Expr> free;
  std::unordered_set<Expr> seen;
  auto look_at = [&](const std::vector<Expr>& exprs) {
    for (const Expr& e : exprs) {
      for (const Expr& variable : variables_in(e)) {
        if (seen.insert(variable).second) free.push_back(variable);
      }
    }
  };
  for (const Buffer& buffer : function.inputs) look_at(buffer.shape());
  for (const Buffer& buffer : function.outputs) look_at(buffer.shape());
  for_each_stmt(function.body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) seen.insert(loop->variable);
    if (const auto* let = stmt.as<Let>()) seen.insert(let->variable);
    if (const auto* block = stmt.as<Block>()) {
      for (const Axis& axis : block->spatial) seen.insert(axis.variable);
      for (const Axis& axis : block->reduced) seen.insert(axis.variable);
    }
    if (const Buffer written = buffer_written_by(stmt); written.defined()) look_at(written.shape());
    look_at(exprs_of(stmt));
  });
  return free;
}

}  // namespace

Builder::Builder(std::string name) { function_.name = std::move(name); }

std::string Builder::unique_name(std::string_view hint) {
  std::string base(hint);
  std::ranges::replace_if(base, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  if (base.empty() || std::isdigit(base[0]) != 0) base.insert(0, 1, 't');
  std::string name = base;
  for (int suffix = 1; !names_.insert(name).second; ++suffix) name = fmt::format("{}_{}", base, suffix);
  return name;
}

Expr Builder::with_origin(const Expr& root) const {
  if (origin_.empty()) return root;
  return rewrite(root, [&](const Expr& e) {
    if (e.op() != expr::Op::Checked) return e;
    return checked(e.operand(0), e.operand(1), fmt::format("{}: {}", origin_, e.message()));
  });
}

Buffer Builder::input(std::string_view name, DType dtype, Shape shape) {
  return function_.inputs.emplace_back(temporary(name, dtype, std::move(shape)));
}

Buffer Builder::temporary(std::string_view name, DType dtype, Shape shape) {
  return {unique_name(name), dtype, simplified(std::move(shape))};
}

Buffer Builder::add_block(std::string_view name, Shape shape, std::optional<Combiner> combiner,
                          const Shape& over, const Term& term) {
  TILERY_ASSERT(depth_ == 0);
  Block block{{}, make_axes('i', simplified(std::move(shape))), make_axes('k', simplified(over)), combiner};
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  block.value =
      with_origin(analyzer.simplify(term(variables_of(block.spatial), variables_of(block.reduced))));
  const Buffer output = block.output =
      Buffer(unique_name(name), block.value.dtype(), extents_of(block.spatial));
  function_.body.push_back(loop_nest(std::move(block)));
  return output;
}

Buffer Builder::compute(std::string_view name, Shape shape, const Element& element) {
  return add_block(name, std::move(shape), std::nullopt, {},
                   [&](const Indices& at, const Indices&) { return element(at); });
}

Buffer Builder::reduce(std::string_view name, Shape shape, Combiner combiner, const Shape& over,
                       const Term& term) {
  // Reducing over no axes combines one term, which is that term.
  return add_block(name, std::move(shape), over.empty() ? std::nullopt : std::optional(combiner), over, term);
}

void Builder::store(const Buffer& buffer, Indices at, const Expr& value) {
  const Expr typed =
      value.dtype() == DType::Index && value.as_integer() ? cast(buffer.dtype(), value) : value;
  TILERY_ASSERT(at.size() == buffer.rank() && typed.dtype() == buffer.dtype());
  for (Expr& index : at) index = with_origin(index);
  function_.body.push_back({Store{buffer, std::move(at), with_origin(typed)}});
}

Expr Builder::let(std::string_view name, const Expr& value) {
  Expr variable = expr::variable(unique_name(name), value.type());
  function_.body.push_back({Let{variable, with_origin(value)}});
  return variable;
}

Body Builder::nested(const std::function<void()>& write) {
  Body outer = std::exchange(function_.body, {});
  ++depth_;
  if (write) write();
  --depth_;
  return std::exchange(function_.body, std::move(outer));
}

void Builder::for_each(const Shape& extents, const std::function<void(const Indices&)>& body) {
  Indices at;
  for (size_t i = 0; i < extents.size(); ++i) at.push_back(expr::variable(unique_name("j")));
  Body nest = nested([&] { body(at); });
  for (size_t i = extents.size(); i-- > 0;)
    nest = {{For{at[i], with_origin(extents[i]), Serial{}, std::move(nest)}}};
  std::ranges::move(nest, std::back_inserter(function_.body));
}

void Builder::repeat_while(const Expr& condition, const std::function<void()>& body) {
  While loop{with_origin(condition), nested(body)};
  function_.body.push_back({std::move(loop)});
}

void Builder::when(const Expr& condition, const std::function<void()>& then,
                   const std::function<void()>& otherwise) {
  If branch{with_origin(condition), nested(then), nested(otherwise)};
  function_.body.push_back({std::move(branch)});
}

Function Builder::finish(const std::vector<Buffer>& outputs) && {
  for (const Buffer& output : outputs) {
    const bool is_taken =
        std::ranges::count(function_.inputs, output) + std::ranges::count(function_.outputs, output) > 0;
    function_.outputs.push_back(is_taken ? compute("copy", output.shape(), output) : output);
  }
  function_.dims = free_variables(function_);
  return std::move(function_);
}

}  // namespace tilery::loop
