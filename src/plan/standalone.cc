#include "plan/standalone.h"

#include <algorithm>

#include "expr/simplify.h"
#include "loop/walk.h"
#include "plan/lifetimes.h"
#include "plan/signature.h"
#include "runtime/failed_check.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::plan {
namespace {

using expr::Buffer;
using expr::Expr;
using loop::Body;

constexpr int kLanesOfCopy = 16;

struct Place {
  Buffer buffer;
  Expr offset = 0;

  Expr at(const Expr& byte) const { return buffer({offset + byte}); }
};

Buffer byte_buffer(const std::string& name, int64_t size) {
  return {name, DType::UInt8, {std::max<int64_t>(size, 1)}};
}

void require(const Expr& condition, const std::string& message, Body& out) {
  const Expr check = checked(simplify(condition), 0, message);
  if (check != 0) out.push_back({loop::Let{expr::variable("check"), check}});
}

// From a number that may be outside the variable's range.
void define(const Expr& variable, const Expr& number, const std::string& message, Body& out) {
  const auto [least, most] = variable.declared_range();
  if (least != INT64_MIN) require(less_equal(least, number), message, out);
  if (most != INT64_MAX) require(less_equal(number, most), message, out);
  out.push_back({loop::Let{variable, number}});
}

void copy(const Place& to, const Place& from, const Expr& bytes, Body& out) {
  const Expr i = expr::variable("byte");
  out.push_back({loop::For{i,
                           simplify(bytes),
                           loop::Vectorized{kLanesOfCopy},
                           {{loop::Store{to.buffer, {to.offset + i}, from.at(i)}}}}});
}

// The variables that a branch or a loop defines. They change here, and then `bind` takes their values.
class Cells {
 public:
  Cells(std::vector<Expr> variables, Body& out)
      : variables_(std::move(variables)), cells_("sizes", DType::Index, {variables_.size()}) {
    if (!variables_.empty()) out.push_back({loop::Allocate{cells_, loop::Scope::Stack}});
    for (const Expr& variable : variables_) set(variable, 0, out);
  }

  Expr operator[](const Expr& variable) const { return cells_({position_of(variables_, variable)}); }
  void set(const Expr& variable, const Expr& value, Body& out) const {
    if (has(variables_, variable))
      out.push_back({loop::Store{cells_, {position_of(variables_, variable)}, value}});
  }
  void set_shape(std::span<const Expr> shape, std::span<const Expr> sizes, Body& out) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) set(shape[axis], sizes[axis], out);
  }
  void bind(Body& out) const {
    for (const Expr& variable : variables_) out.push_back({loop::Let{variable, (*this)[variable]}});
  }

 private:
  std::vector<Expr> variables_;
  Buffer cells_;
};

class StandaloneLowering {
 public:
  StandaloneLowering(const Entry& entry, const StandaloneOptions& options)
      : entry_(entry), options_(options), bounds_(entry) {}

  Standalone run() && {
    loop::Function& function = result_.function;
    function.name = options_.function_name;
    declare_buffers();
    for (const Expr& dimension : dimensions_of(entry_)) {
      const Expr given = function.dims.emplace_back(expr::variable("given " + dimension.name()));
      const auto [least, most] = dimension.declared_range();
      define(dimension, given,
             fmt::format("the dimension '{}' must be from {} to {}", dimension.name(), least, most),
             function.body);
    }
    emit_scope(entry_.scope, function.body);
    finish_outputs(function.body);
    number_checks();
    return std::move(result_);
  }

 private:
  // A temporary is computed straight into the first output that shows it.
  void declare_buffers() {
    loop::Function& function = result_.function;
    for (const auto& [name, id] : entry_.inputs)
      places_[id] = {function.inputs.emplace_back(byte_buffer(name, bounds_.most_bytes(entry_.tensors[id])))};
    std::vector<TensorId> in_outputs;
    for (const auto& [name, id] : entry_.outputs) {
      const Buffer output =
          function.outputs.emplace_back(byte_buffer(name, bounds_.most_bytes(entry_.tensors[id])));
      const TensorId owner = entry_.owner_of(id);
      if (std::holds_alternative<Temporary>(entry_.tensors[owner].source) &&
          places_.try_emplace(owner, Place{output}).second)
        in_outputs.push_back(owner);
    }
    for (const auto& [name, id] : entry_.outputs) {
      const Tensor& tensor = entry_.tensors[id];
      if (!has_fixed_shape(tensor))
        function.outputs.emplace_back(name + " shape", DType::Int64, expr::Shape{tensor.shape.size()});
    }
    layout_ = lay_out_pools(entry_, bounds_, in_outputs, options_.pools, options_.alignment);
    for (const Pool& pool : layout_.pools) {
      pools_.push_back(byte_buffer(pool.name, pool.size));
      if (pool.size > 0) function.outputs.push_back(pools_.back());
    }
    for (const auto& [id, address] : layout_.tensors) places_[id] = place_at(address);
    result_.pools = layout_.pools;
    result_.live_bytes = layout_.live_bytes;
  }

  Place place_at(const Address& address) const { return {pools_[address.pool], address.offset}; }

  Place place_of(TensorId id) {
    const TensorId owner = entry_.owner_of(id);
    const auto* weight = std::get_if<Weight>(&entry_.tensors[owner].source);
    if (!weight) return places_.at(owner);
    Buffer& constant = constants_[weight->index];
    if (!constant.defined()) {
      constant = byte_buffer(options_.constants.at(weight->index), bounds_.most_bytes(entry_.tensors[owner]));
      result_.function.constants.push_back(constant);
    }
    return {constant};
  }

  void emit_scope(const Scope& scope, Body& out) {
    const Stages stages(scope);
    std::multimap<size_t, const Assertion*> assertions;
    for (const Assertion& assertion : scope.assertions)
      assertions.emplace(stages.known_at({&assertion.condition, 1}), &assertion);
    for (size_t stage = 0; stage <= scope.steps.size(); ++stage) {
      for (auto [next, end] = assertions.equal_range(stage); next != end; ++next)
        require(next->second->condition, next->second->message, out);
      if (stage == scope.steps.size()) break;
      const Step& step = scope.steps[stage];
      std::visit([&](const auto& action) { emit(action, step, out); }, step.action);
    }
  }

  void emit(const KernelCall& call, const Step&, Body& out) {
    loop::Call made{.kernel = call.symbol,
                    .dims = call.dims,
                    .first_check = static_cast<int>(result_.checks.size()),
                    .comment = comma_list(call.nodes, std::identity()),
                    .is_external = !call.backend.empty()};
    if (call.takes_handle) {
      add_once(result_.devices, call.backend);
      made.handle = static_cast<int>(position_of(result_.devices, call.backend));
    }
    for (const TensorId argument : call.arguments) made.places.push_back(place_of(argument).at(0));
    if (const auto found = layout_.scratch.find(&call); found != layout_.scratch.end()) {
      made.scratch = place_at(found->second).at(0);
      result_.scratch_bytes = std::max(result_.scratch_bytes, bounds_.most(call.scratch_bytes));
    }
    for (const std::string& check : call.checks)
      result_.checks.emplace_back(runtime::failure_of({.checks = {check}, .nodes = call.nodes}, 1).what());
    out.push_back({std::move(made)});
  }

  void emit(const Transfer&, const Step&, Body&) { throw internal_error("a transfer needs the runtime"); }

  void emit(const ReadSizes& read, const Step& step, Body& out) {
    const Place sizes = place_of(read.tensor);
    for (int64_t i = 0; i < std::ssize(step.defines); ++i) {
      Expr bits = cast(DType::UInt64, sizes.at(8 * i));
      for (int byte = 1; byte < 8; ++byte)
        bits = bits | (cast(DType::UInt64, sizes.at(8 * i + byte)) << (8 * byte));
      const Expr number = expr::variable("size");
      out.push_back({loop::Let{number, cast(DType::Index, cast(DType::Int64, bits))}});
      define(step.defines[i], number, step.place + ": a size is out of range", out);
    }
  }

  void assign(TensorId to, TensorId from, const Cells& cells, Body& out) {
    copy(place_of(to), place_of(from), entry_.tensors[from].bytes(), out);
    cells.set_shape(entry_.tensors[to].shape, entry_.tensors[from].shape, out);
  }

  void emit(const Branch& branch, const Step& step, Body& out) {
    const Cells cells(step.defines, out);
    std::array<Body, 2> arms;
    for (const size_t arm : {0, 1}) {
      emit_scope(branch.arms[arm], arms[arm]);
      for (size_t i = 0; i < branch.results.size(); ++i)
        assign(branch.results[i], branch.arms[arm].results[i], cells, arms[arm]);
    }
    out.push_back({loop::If{branch.condition, std::move(arms[0]), std::move(arms[1])}});
    cells.bind(out);
  }

  void emit(const Loop& loop, const Step& step, Body& out) {
    const Expr stops = expr::variable("stops");
    const Cells cells(concatenated(step.defines, {stops}), out);
    for (size_t i = 0; i < loop.initial.size(); ++i) assign(loop.results[i], loop.initial[i], cells, out);
    Body body;
    cells.bind(body);
    emit_scope(loop.body, body);
    for (size_t i = loop.initial.size(); i < loop.results.size(); ++i) {
      const Tensor& piece = entry_.tensors[loop.body.results[i]];
      const auto stacked = std::span(entry_.tensors[loop.results[i]].shape).subspan(1);
      for (size_t axis = 0; axis < stacked.size(); ++axis)
        require(equal(loop.iteration, 0) | equal(stacked[axis], piece.shape[axis]),
                step.place + ": a scanned output changes its shape between iterations", body);
      Place end = place_of(loop.results[i]);
      end.offset = end.offset + loop.iteration * piece.bytes();
      copy(end, place_of(loop.body.results[i]), piece.bytes(), body);
      cells.set_shape(stacked, piece.shape, body);
    }
    for (size_t i = 0; i < loop.initial.size(); ++i)
      assign(loop.results[i], loop.body.results[i], cells, body);
    cells.set(loop.iteration, loop.iteration + 1, body);
    cells.set(stops, select(loop.proceeds, 0, 1), body);
    out.push_back(
        {loop::While{equal(cells[stops], 0) & less(cells[loop.iteration], loop.limit), std::move(body)}});
    cells.bind(out);
  }

  void finish_outputs(Body& out) {
    const std::vector<Buffer>& outputs = result_.function.outputs;
    size_t next_shape = entry_.outputs.size();
    for (size_t i = 0; i < entry_.outputs.size(); ++i) {
      const Tensor& tensor = entry_.tensors[entry_.outputs[i].tensor];
      const Place place = place_of(entry_.outputs[i].tensor);
      if (place.buffer != outputs[i]) copy({outputs[i]}, place, tensor.bytes(), out);
      if (has_fixed_shape(tensor)) continue;
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
        out.push_back({loop::Store{outputs[next_shape], {axis}, cast(DType::Int64, tensor.shape[axis])}});
      ++next_shape;
    }
  }

  void number_checks() {
    map_exprs(result_.function.body, [&](const Expr& e) { return with_numbered_checks(e, result_.checks); });
  }

  const Entry& entry_;
  const StandaloneOptions& options_;
  Bounds bounds_;
  PoolLayout layout_;
  std::vector<Buffer> pools_;
  std::map<TensorId, Place> places_;  // of owners
  std::map<int, Buffer> constants_;
  Standalone result_;
};

}  // namespace

bool has_fixed_shape(const Tensor& tensor) {
  return std::ranges::all_of(tensor.shape, [](const Expr& size) { return size.as_integer().has_value(); });
}

Standalone lower_standalone(const Entry& entry, const StandaloneOptions& options) {
  return StandaloneLowering(entry, options).run();
}

Program program_calling(const Standalone& standalone, const Entry& original) {
  const Bounds bounds(original);
  Entry entry;
  KernelCall call{.symbol = standalone.function.name,
                  .dims = dimensions_of(original),
                  .scratch_bytes = standalone.scratch_bytes,
                  .checks = standalone.checks};
  const auto argument = [&](Tensor tensor) {
    return call.arguments.emplace_back(entry.add(std::move(tensor)));
  };
  for (const auto& [name, id] : original.inputs)
    entry.inputs.push_back({name, argument(original.tensors[id])});

  std::vector<Step> steps(1);
  std::vector<TensorId> shapes;
  for (const auto& [name, id] : original.outputs) {
    const Tensor& output = original.tensors[id];
    if (!has_fixed_shape(output))
      shapes.push_back(entry.add({DType::Int64, {output.shape.size()}, Temporary{}}));
    const auto is_given = [&](const Expr& size) {
      return std::ranges::all_of(variables_in(size),
                                 [&](const Expr& variable) { return has(call.dims, variable); });
    };
    if (std::ranges::all_of(output.shape, is_given)) {
      entry.outputs.push_back({name, argument({output.dtype, output.shape, Temporary{}})});
      continue;
    }
    // The call decides its shape.
    const TensorId room = argument({DType::UInt8, {bounds.most_bytes(output)}, Temporary{}});
    Step& read = steps.emplace_back();
    read.action.emplace<ReadSizes>(shapes.back());
    read.place = "output " + in_quotes(name);
    for (size_t axis = 0; axis < output.shape.size(); ++axis) read.defines.push_back(expr::dimension(name));
    entry.outputs.push_back({name, entry.add({output.dtype, read.defines, Alias{room}})});
  }
  call.arguments = concatenated(call.arguments, shapes);
  for (const Pool& pool : standalone.pools) {
    if (pool.size > 0) argument({DType::UInt8, {pool.size}, Temporary{}});
  }
  steps.front().action = std::move(call);
  entry.scope.steps = std::move(steps);
  return {{std::move(entry)}};
}

}  // namespace tilery::plan
