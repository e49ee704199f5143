#include "plan/lower.h"

#include <algorithm>
#include <map>

#include "expr/printer.h"
#include "plan/assembler.h"
#include "plan/memory.h"
#include "support/error.h"

namespace tilery::plan {
namespace {

using expr::Expr;
using runtime::Opcode;

std::vector<Expr> dimensions_of(const Entry& entry) {
  std::vector<Expr> dimensions;
  for (const NamedTensor& input : entry.inputs) {
    for (const Expr& size : entry.tensors[input.tensor].shape) {
      if (size.op() == expr::Op::Variable && std::ranges::count(dimensions, size) == 0)
        dimensions.push_back(size);
    }
  }
  return dimensions;
}

runtime::Signature signature_of(const Entry& entry, const std::vector<Expr>& dimensions) {
  const auto extent_of = [&](const Expr& size) -> runtime::Extent {
    if (const auto fixed = size.as_integer()) return {.fixed = fixed};
    const size_t index = std::ranges::find(dimensions, size) - dimensions.begin();
    if (index < dimensions.size()) return {.dimension = index, .text = size.name()};
    return {.text = to_string(size)};
  };
  const auto describe = [&](const NamedTensor& named) {
    const Tensor& tensor = entry.tensors[named.tensor];
    if (tensor.shape.size() > runtime::kMaxRank)
      throw unsupported("'{}' has more than {} axes", named.name, runtime::kMaxRank);
    runtime::TensorInfo info{named.name, tensor.dtype};
    for (const Expr& size : tensor.shape) info.shape.push_back(extent_of(size));
    return info;
  };

  runtime::Signature signature{entry.name};
  for (const Expr& dimension : dimensions) {
    const expr::Interval range = dimension.declared_range();
    signature.dimensions.push_back({dimension.name(), std::max<int64_t>(range.min, 0), range.max});
  }
  for (const NamedTensor& input : entry.inputs) signature.inputs.push_back(describe(input));
  for (const NamedTensor& output : entry.outputs) signature.outputs.push_back(describe(output));
  return signature;
}

// Temporaries that go into one pool.
struct Tenants {
  std::vector<TensorId> tensors;
  std::vector<Lifetime> lifetimes;
};

// Writes an entry's checks, then its allocations, then its calls: a bad input fails before any work is done.
class EntryLowering {
 public:
  EntryLowering(const Entry& entry, const std::vector<Expr>& dimensions)
      : entry_(entry), code_(dimensions), buffers_(entry.tensors.size()) {
    for (const Tensor& tensor : entry.tensors) {
      const auto* alias = std::get_if<Alias>(&tensor.source);
      TILERY_ASSERT(!alias || (alias->of >= 0 && alias->of < owners_.size()));
      owners_.push_back(alias ? owners_[alias->of] : static_cast<TensorId>(owners_.size()));
    }
  }

  runtime::Function run(const std::map<std::string, int64_t>& kernels) {
    check_inputs();
    for (size_t i = 0; i < entry_.inputs.size(); ++i) {
      buffers_[entry_.inputs[i].tensor] = code_.define_buffer(Opcode::Input, {static_cast<int64_t>(i)});
    }
    const std::vector<int64_t> outputs = allocate_outputs();
    place_temporaries();
    for (const KernelCall& call : entry_.calls) emit_call(call, kernels.at(call.symbol));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorId tensor = entry_.outputs[i].tensor;
      if (buffer_of(tensor) != outputs[i]) code_.copy(outputs[i], buffer_of(tensor), bytes_of(tensor));
    }
    return std::move(code_).finish();
  }

  int64_t arena_bytes() const { return arena_bytes_; }

 private:
  bool needs_memory(TensorId owner) const {
    return !buffers_[owner] && std::holds_alternative<Temporary>(entry_.tensors[owner].source);
  }

  // The VM itself checks axes that are fixed or are a dimension.
  void check_inputs() {
    for (size_t i = 0; i < entry_.inputs.size(); ++i) {
      const expr::Shape& shape = entry_.tensors[entry_.inputs[i].tensor].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis].op() == expr::Op::Constant || shape[axis].op() == expr::Op::Variable) continue;
        code_.require(code_.apply(Opcode::Equal, code_.input_size(i, axis), code_.value_of(shape[axis])),
                      fmt::format("axis {} of input '{}' must have the size {}", axis, entry_.inputs[i].name,
                                  to_string(shape[axis])));
      }
    }
    for (const Assertion& assertion : entry_.assertions)
      code_.require(code_.value_of(assertion.condition), assertion.message);
  }

  Register size_of(const Expr& size) {
    const Register value = code_.value_of(size);
    if (const auto known = code_.known_value(value)) {
      TILERY_ASSERT(*known >= 0);
    } else if (size.op() != expr::Op::Variable) {
      code_.require(code_.apply(Opcode::LessEqual, code_.constant(0), value),
                    fmt::format("the inputs are too small: they make the size {} negative", to_string(size)));
    }
    return value;
  }

  // Constant factors come first and the rest in a fixed order, so that equal sizes get the same register.
  Register bytes_of(TensorId id) {
    const Tensor& tensor = entry_.tensors[id];
    std::vector<Register> factors;
    for (const Expr& size : tensor.shape) factors.push_back(size_of(size));
    std::ranges::sort(factors, {}, [&](Register factor) {
      return std::pair(code_.known_value(factor).value_or(INT64_MAX), factor);
    });
    Register bytes = code_.constant(size_in_bytes(tensor.dtype));
    for (const Register factor : factors) bytes = code_.apply(Opcode::Mul, bytes, factor);
    return bytes;
  }

  // A temporary is computed straight into the first output that shows it.
  std::vector<int64_t> allocate_outputs() {
    std::vector<int64_t> outputs;
    for (const NamedTensor& output : entry_.outputs) {
      std::vector<int64_t> operands{std::ssize(outputs)};
      for (const Expr& size : entry_.tensors[output.tensor].shape) operands.push_back(size_of(size));
      bytes_of(output.tensor);  // refuses an impossible size now
      outputs.push_back(code_.define_buffer(Opcode::Output, std::move(operands)));
      if (needs_memory(owners_[output.tensor])) buffers_[owners_[output.tensor]] = outputs.back();
    }
    return outputs;
  }

  void place_temporaries() {
    std::map<TensorId, Lifetime> lifetimes;
    for (int step = 0; step < std::ssize(entry_.calls); ++step) {
      for (const TensorId argument : entry_.calls[step].arguments) {
        if (needs_memory(owners_[argument]))
          lifetimes.try_emplace(owners_[argument], Lifetime{step}).first->second.last = step;
      }
    }
    Tenants fixed, variable;
    for (auto [tensor, lifetime] : lifetimes) {
      const Register bytes = bytes_of(tensor);
      lifetime.size = code_.known_value(bytes).value_or(bytes);
      Tenants& tenants = code_.known_value(bytes) ? fixed : variable;
      tenants.tensors.push_back(tensor);
      tenants.lifetimes.push_back(lifetime);
    }
    if (!fixed.tensors.empty()) place_fixed(fixed);
    if (!variable.tensors.empty()) place_variable(variable);
  }

  void place_fixed(const Tenants& tenants) {
    const ArenaLayout layout = lay_out_arena(tenants.lifetimes);
    arena_bytes_ = layout.size;
    const int64_t pool = code_.reserve_pool(code_.constant(layout.size));
    for (size_t i = 0; i < tenants.tensors.size(); ++i) {
      buffers_[tenants.tensors[i]] =
          code_.define_buffer(Opcode::Place, {pool, code_.constant(layout.offsets[i])});
    }
  }

  // Each lifetime's size is the register that holds it.
  void place_variable(const Tenants& tenants) {
    const std::vector<int> slots = assign_slots(tenants.lifetimes);
    std::map<int, std::set<Register>> sizes_in_slot;
    for (size_t i = 0; i < slots.size(); ++i) sizes_in_slot[slots[i]].insert(tenants.lifetimes[i].size);

    std::vector<Register> offsets{code_.constant(0)};
    for (const auto& [slot, sizes] : sizes_in_slot) {
      Register largest = *sizes.begin();
      for (const Register size : sizes) largest = code_.apply(Opcode::Max, largest, size);
      const Register padded = code_.apply(Opcode::Add, largest, code_.constant(kBufferAlignment - 1));
      const Register aligned = code_.apply(Opcode::And, padded, code_.constant(-int64_t{kBufferAlignment}));
      offsets.push_back(code_.apply(Opcode::Add, offsets.back(), aligned));
    }
    const int64_t pool = code_.reserve_pool(offsets.back());
    for (size_t i = 0; i < slots.size(); ++i) {
      buffers_[tenants.tensors[i]] = code_.define_buffer(Opcode::Place, {pool, offsets[slots[i]]});
    }
  }

  int64_t buffer_of(TensorId tensor) {
    std::optional<int64_t>& buffer = buffers_[owners_[tensor]];
    if (!buffer) {
      const auto* weight = std::get_if<Weight>(&entry_.tensors[owners_[tensor]].source);
      TILERY_ASSERT(weight != nullptr);
      buffer = code_.define_buffer(Opcode::Weight, {weight->index});
    }
    return *buffer;
  }

  void emit_call(const KernelCall& call, int64_t kernel) {
    std::vector<int64_t> buffers(call.arguments.size());
    std::ranges::transform(call.arguments, buffers.begin(),
                           [&](TensorId tensor) { return buffer_of(tensor); });
    std::vector<Register> dims(call.dims.size());
    std::ranges::transform(call.dims, dims.begin(), [&](const Expr& dim) { return code_.value_of(dim); });
    code_.call({kernel, std::ssize(buffers), call.checks, call.nodes}, size_of(call.scratch_bytes), buffers,
               dims);
  }

  const Entry& entry_;
  Assembler code_;
  std::vector<TensorId> owners_;  // for each tensor: itself, or what its chain of aliases ends at
  std::vector<std::optional<int64_t>> buffers_;  // for each owner
  int64_t arena_bytes_ = 0;
};

}  // namespace

LoweredProgram lower(const Program& program) {
  LoweredProgram lowered;
  std::map<std::string, int64_t> kernels;
  for (const Entry& entry : program.entries) {
    for (const KernelCall& call : entry.calls) {
      if (kernels.try_emplace(call.symbol, kernels.size()).second)
        lowered.plan.kernels.push_back({call.symbol, call.backend});
    }
    const std::vector<Expr> dimensions = dimensions_of(entry);
    lowered.signatures.push_back(signature_of(entry, dimensions));
    EntryLowering lowering(entry, dimensions);
    lowered.plan.functions.push_back(lowering.run(kernels));
    lowered.arena_bytes = std::max(lowered.arena_bytes, lowering.arena_bytes());
  }
  return lowered;
}

}  // namespace tilery::plan
