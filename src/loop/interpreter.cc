#include "loop/interpreter.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "expr/scalar.h"
#include "support/error.h"

namespace tilery::loop {
namespace {

using expr::Op;
using expr::Scalar;

struct Storage {
  std::vector<int64_t> shape;
  std::span<const std::byte> input;
  Bytes bytes;
  // For each element, how many values its block has combined so far, or 1 once stored. Empty for inputs.
  std::vector<int64_t> writes;
};

class Interpreter {
 public:
  Interpreter(const Function& function, const std::vector<std::span<const std::byte>>& inputs,
              std::span<const int64_t> dims) {
    TILERY_ASSERT(inputs.size() == function.inputs.size() && dims.size() == function.dims.size());
    for (size_t i = 0; i < dims.size(); ++i) variables_[function.dims[i]] = {DType::Index, dims[i]};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Buffer& buffer = function.inputs[i];
      TILERY_ASSERT(inputs[i].size() == integer(size_in_bytes(buffer)));
      storage_[buffer] = {extents(buffer), inputs[i]};
    }
  }

  void run(const Body& body) {
    for (const Stmt& stmt : body) std::visit(*this, stmt.node);
  }

  Bytes take(const Buffer& output) {
    Storage& storage = storage_of(output);
    if (std::ranges::count(storage.writes, 0) > 0)
      throw internal_error("{} is not wholly written", output.name());
    return std::move(storage.bytes);
  }

  void operator()(const Block& block) {
    Indices at;
    for (const Axis& axis : block.spatial) at.push_back(axis.variable);
    int64_t terms = 1;
    for (const Axis& axis : block.spatial) bind_axis(block, axis);
    for (const Axis& axis : block.reduced) terms *= bind_axis(block, axis);
    ++epoch_;
    Scalar value = evaluate(block.value);
    const int64_t element = element_at(block.output, at);
    if (block.combiner) {
      // Counting terms finds the start of a reduction in any loop order, also when it is computed again.
      const bool starts = storage_of(block.output).writes[element] % terms == 0;
      const Scalar before =
          starts ? *as_scalar(identity_of(*block.combiner, value.dtype)) : read(block.output, element);
      constexpr std::array kOps{Op::Add, Op::Mul, Op::Min, Op::Max};
      value =
          expr::evaluate(kOps[static_cast<size_t>(*block.combiner)], value.dtype, std::array{before, value});
    }
    write(block.output, element, value);
  }

  void operator()(const For& loop) {
    const int64_t extent = integer(loop.extent);
    if (extent <= 0) fill_empty_reductions(loop.body);
    for (int64_t i = 0; i < extent; ++i) {
      variables_[loop.variable] = {DType::Index, i};
      run(loop.body);
    }
  }

  void operator()(const While& loop) {
    while (integer(loop.condition) != 0) run(loop.body);
  }

  void operator()(const If& branch) {
    run(integer(branch.condition) != 0 ? branch.then_body : branch.else_body);
  }

  void operator()(const Let& let) {
    ++epoch_;
    const Scalar value = evaluate(let.value);
    variables_[let.variable] = value;
  }

  void operator()(const Store& store) {
    ++epoch_;
    const Scalar value = evaluate(store.value);
    write(store.buffer, element_at(store.buffer, store.indices), value);
  }

  void operator()(const Allocate& allocation) { storage_.erase(allocation.buffer); }
  void operator()(const Prefetch&) {}
  void operator()(const Call& call) { throw internal_error("{} is not there to call", call.kernel); }
  void operator()(const Intrinsic& call) { throw internal_error("{} needs a GPU", call.name()); }

 private:
  // A reduction with no terms never runs, and still has a value.
  void fill_empty_reductions(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* loop = stmt.as<For>()) fill_empty_reductions(loop->body);
      const auto* block = stmt.as<Block>();
      if (!block ||
          std::ranges::none_of(block->reduced, [&](const Axis& axis) { return integer(axis.extent) <= 0; }))
        continue;
      const std::vector<int64_t>& writes = storage_of(block->output).writes;
      if (writes.empty() || writes[0] > 0) continue;
      const Scalar identity = *as_scalar(identity_of(*block->combiner, block->output.dtype()));
      for (size_t element = 0; element < writes.size(); ++element) write(block->output, element, identity);
    }
  }

  // Returns the axis's extent.
  int64_t bind_axis(const Block& block, const Axis& axis) {
    const int64_t value = integer(axis.binding);
    const int64_t extent = integer(axis.extent);
    if (value < 0 || value >= extent) {
      throw internal_error("axis {} of {} is {}, outside [0, {})", axis.variable.name(), block.output.name(),
                           value, extent);
    }
    variables_[axis.variable] = {DType::Index, value};
    return extent;
  }

  int64_t integer(const Expr& e) {
    ++epoch_;
    return evaluate(e).integer;
  }

  std::vector<int64_t> extents(const Buffer& buffer) {
    std::vector<int64_t> shape;
    for (const Expr& extent : buffer.shape()) shape.push_back(integer(extent));
    return shape;
  }

  Storage& storage_of(const Buffer& buffer) {
    if (auto found = storage_.find(buffer); found != storage_.end()) return found->second;
    const int64_t count = integer(element_count(buffer.shape()));
    return storage_[buffer] = {extents(buffer),
                               {},
                               Bytes(count * size_in_bytes(buffer.dtype())),
                               std::vector<int64_t>(count)};
  }

  int64_t element_at(const Buffer& buffer, std::span<const Expr> indices) {
    const std::vector<int64_t>& shape = storage_of(buffer).shape;
    int64_t element = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      const int64_t index = evaluate(indices[i]).integer;
      if (index < 0 || index >= shape[i]) {
        throw internal_error("index {} is outside [0, {}) in dimension {} of {}", index, shape[i], i,
                             buffer.name());
      }
      element = element * shape[i] + index;
    }
    return element;
  }

  Scalar read(const Buffer& buffer, int64_t element) {
    const Storage& storage = storage_of(buffer);
    const bool is_input = storage.writes.empty();
    if (!is_input && storage.writes[element] == 0) {
      throw internal_error("element {} of {} is read before it is written", element, buffer.name());
    }
    const std::byte* bytes = is_input ? storage.input.data() : storage.bytes.data();
    return expr::read_scalar(buffer.dtype(), bytes + element * size_in_bytes(buffer.dtype()));
  }

  void write(const Buffer& buffer, int64_t element, const Scalar& value) {
    Storage& storage = storage_of(buffer);
    TILERY_ASSERT(!storage.writes.empty() && value.dtype == buffer.dtype());
    ++storage.writes[element];
    write_scalar(value, storage.bytes.data() + element * size_in_bytes(buffer.dtype()));
  }

  Scalar evaluate(const Expr& e) {
    if (e.op() == Op::Constant) return *as_scalar(e);
    if (e.op() == Op::Variable) {
      const auto found = variables_.find(e);
      if (found == variables_.end()) throw internal_error("variable {} is not bound", e.name());
      return found->second;
    }
    Remembered& remembered = values_[e];
    if (remembered.epoch != epoch_) remembered = {evaluate_operation(e), epoch_};
    return remembered.value;
  }

  Scalar evaluate_operation(const Expr& e) {
    switch (e.op()) {
      case Op::Load: return read(e.buffer(), element_at(e.buffer(), e.operands()));
      case Op::IfThenElse: return evaluate(e.operand(evaluate(e.operand(0)).integer != 0 ? 1 : 2));
      case Op::Checked:
        if (evaluate(e.operand(0)).integer == 0) throw invalid_input("{}", e.message());
        return evaluate(e.operand(1));
      default: {
        std::array<Scalar, 3> operands{};
        for (size_t i = 0; i < e.operands().size(); ++i) operands[i] = evaluate(e.operand(i));
        return expr::evaluate(e.op(), e.dtype(), std::span(operands).first(e.operands().size()));
      }
    }
  }

  // A shared subexpression is evaluated once in each epoch; whatever may change a value starts a new one.
  struct Remembered {
    Scalar value;
    uint64_t epoch;
  };

  std::unordered_map<Buffer, Storage> storage_;
  std::unordered_map<Expr, Scalar> variables_;
  std::unordered_map<Expr, Remembered> values_;
  uint64_t epoch_ = 1;
};

}  // namespace

std::vector<Bytes> interpret(const Function& function, const std::vector<std::span<const std::byte>>& inputs,
                             std::span<const int64_t> dims) {
  Interpreter interpreter(function, inputs, dims);
  interpreter.run(function.body);
  std::vector<Bytes> outputs;
  outputs.reserve(function.outputs.size());
  for (const Buffer& output : function.outputs) outputs.push_back(interpreter.take(output));
  return outputs;
}

}  // namespace tilery::loop
