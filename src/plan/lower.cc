#include "plan/lower.h"

#include <algorithm>
#include <map>

#include "expr/printer.h"
#include "plan/assembler.h"
#include "plan/call_notes.h"
#include "plan/lifetimes.h"
#include "plan/signature.h"
#include "runtime/gpu/code.h"
#include "runtime/placement.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::plan {
namespace {

using expr::Expr;
using runtime::Opcode;

// Temporaries that go into one pool.
struct Tenants {
  int64_t device = 0;
  std::vector<TensorId> tensors;
  std::vector<Lifetime> lifetimes;
};

// Checks and allocations come as soon as their sizes are known, so that without data-dependent sizes a bad
// input fails before any work is done.
class EntryLowering {
 public:
  EntryLowering(const Entry& entry, const std::vector<Expr>& dimensions,
                const std::map<std::string, int64_t>& kernels,
                std::span<const runtime::VirtualDevice> devices)
      : entry_(entry),
        devices_(devices),
        kernels_(kernels),
        code_(dimensions),
        buffers_(entry.tensors.size()),
        outputs_(entry.outputs.size()) {}

  runtime::Function run() {
    check_inputs();
    take_inputs();
    emit_scope(entry_.scope, entry_.outputs);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const TensorId tensor = entry_.outputs[i].tensor;
      if (buffer_of(tensor) != outputs_[i])
        code_.emit(Opcode::Copy, {outputs_[i], buffer_of(tensor), bytes_of(tensor)});
    }
    return std::move(code_).finish();
  }

  int64_t arena_bytes() const { return arena_bytes_; }
  std::vector<runtime::CallNotes> take_notes() { return std::move(notes_); }

 private:
  bool needs_memory(TensorId owner) const {
    return !buffers_[owner] && std::holds_alternative<Temporary>(entry_.tensors[owner].source);
  }

  int64_t device_of(TensorId tensor) const { return entry_.tensors[entry_.owner_of(tensor)].device; }

  int64_t alignment_on(int64_t device) const {
    return is_host(devices_[device]) ? kBufferAlignment : runtime::kGpuAlignment;
  }

  void take_inputs() {
    const auto take = [&](TensorId tensor, size_t position) {
      buffers_[tensor] =
          code_.define_buffer(device_of(tensor), Opcode::Input, {static_cast<int64_t>(position)});
    };
    for (size_t i = 0; i < entry_.inputs.size(); ++i) take(entry_.inputs[i].tensor, i);
    for (TensorId tensor = 0; tensor < std::ssize(entry_.tensors); ++tensor) {
      const auto* input = std::get_if<Input>(&entry_.tensors[tensor].source);
      if (input && !buffers_[tensor]) take(tensor, input->position);
    }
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

  // What happens at one of a scope's Stages.
  struct Preparation {
    std::vector<const Assertion*> assertions;
    std::vector<size_t> outputs;
    std::map<TensorId, Lifetime> tensors;
  };

  void emit_scope(const Scope& scope, std::span<const NamedTensor> outputs = {}) {
    const Stages stages(scope);
    const auto stage_of = [&](TensorId tensor) { return stages.known_at(entry_.tensors[tensor].shape); };
    std::map<size_t, Preparation> preparations;
    for (const Assertion& assertion : scope.assertions)
      preparations[stages.known_at({&assertion.condition, 1})].assertions.push_back(&assertion);
    for (size_t i = 0; i < outputs.size(); ++i)
      preparations[stage_of(outputs[i].tensor)].outputs.push_back(i);
    for (auto [tensor, lifetime] : find_lifetimes(scope, entry_)) {
      // An output that shows the tensor under a shape known only later is copied from it at the end.
      if (std::ranges::any_of(outputs, [&, id = tensor](const NamedTensor& output) {
            return entry_.owner_of(output.tensor) == id;
          })) {
        lifetime.last = static_cast<int>(scope.steps.size());
      }
      if (needs_memory(tensor)) preparations[stage_of(tensor)].tensors.emplace(tensor, lifetime);
    }

    for (size_t stage = 0; stage <= scope.steps.size(); ++stage) {
      if (const auto found = preparations.find(stage); found != preparations.end()) prepare(found->second);
      if (stage == scope.steps.size()) break;
      const Step& step = scope.steps[stage];
      std::visit([&](const auto& action) { emit(action, step); }, step.action);
    }
  }

  void prepare(const Preparation& preparation) {
    for (const Assertion* assertion : preparation.assertions)
      code_.require(code_.value_of(assertion->condition), assertion->message);
    for (const size_t output : preparation.outputs) allocate_output(output);
    place_temporaries(preparation.tensors);
  }

  // A temporary is computed straight into the first output that shows it.
  void allocate_output(size_t output) {
    const TensorId tensor = entry_.outputs[output].tensor;
    std::vector<int64_t> operands{static_cast<int64_t>(output)};
    for (const Expr& size : entry_.tensors[tensor].shape) operands.push_back(size_of(size));
    bytes_of(tensor);  // refuses an impossible size now
    outputs_[output] = code_.define_buffer(device_of(tensor), Opcode::Output, std::move(operands));
    if (needs_memory(entry_.owner_of(tensor))) buffers_[entry_.owner_of(tensor)] = outputs_[output];
  }

  int64_t reserve_pool(int64_t device, Register bytes) {
    const int64_t pool = code_.new_pool(device);
    code_.emit(Opcode::Reserve, {pool, bytes});
    return pool;
  }

  void place_temporaries(const std::map<TensorId, Lifetime>& lifetimes) {
    std::map<int64_t, Tenants> fixed, variable;  // by device
    for (auto [tensor, lifetime] : lifetimes) {
      if (!needs_memory(tensor)) continue;
      const Register bytes = bytes_of(tensor);
      lifetime.size = code_.known_value(bytes).value_or(bytes);
      Tenants& tenants = (code_.known_value(bytes) ? fixed : variable)[device_of(tensor)];
      tenants.device = device_of(tensor);
      tenants.tensors.push_back(tensor);
      tenants.lifetimes.push_back(lifetime);
    }
    for (const auto& [device, tenants] : fixed) place_fixed(tenants);
    for (const auto& [device, tenants] : variable) place_variable(tenants);
  }

  void place_fixed(const Tenants& tenants) {
    const ArenaLayout layout = lay_out_arena(tenants.lifetimes, alignment_on(tenants.device));
    arena_bytes_ += layout.size;
    const int64_t pool = reserve_pool(tenants.device, code_.constant(layout.size));
    for (size_t i = 0; i < tenants.tensors.size(); ++i) {
      buffers_[tenants.tensors[i]] = code_.place(pool, code_.constant(layout.offsets[i]));
    }
  }

  // Each lifetime's size is the register that holds it.
  void place_variable(const Tenants& tenants) {
    const std::vector<int> slots = assign_slots(tenants.lifetimes);
    std::map<int, std::set<Register>> sizes_in_slot;
    for (size_t i = 0; i < slots.size(); ++i) sizes_in_slot[slots[i]].insert(tenants.lifetimes[i].size);

    const int64_t alignment = alignment_on(tenants.device);
    std::vector<Register> offsets{code_.constant(0)};
    for (const auto& [slot, sizes] : sizes_in_slot) {
      Register largest = *sizes.begin();
      for (const Register size : sizes) largest = code_.apply(Opcode::Max, largest, size);
      const Register padded = code_.apply(Opcode::Add, largest, code_.constant(alignment - 1));
      const Register aligned = code_.apply(Opcode::And, padded, code_.constant(-alignment));
      offsets.push_back(code_.apply(Opcode::Add, offsets.back(), aligned));
    }
    const int64_t pool = reserve_pool(tenants.device, offsets.back());
    for (size_t i = 0; i < slots.size(); ++i) {
      buffers_[tenants.tensors[i]] = code_.place(pool, offsets[slots[i]]);
    }
  }

  int64_t buffer_of(TensorId tensor) {
    if (const auto* weight = std::get_if<Weight>(&entry_.tensors[entry_.owner_of(tensor)].source)) {
      return code_.weight(device_of(tensor), weight->index);
    }
    TILERY_ASSERT(buffers_[entry_.owner_of(tensor)].has_value());
    return *buffers_[entry_.owner_of(tensor)];
  }

  void emit(const KernelCall& call, const Step&) {
    std::vector<int64_t> buffers(call.arguments.size());
    std::ranges::transform(call.arguments, buffers.begin(),
                           [&](TensorId tensor) { return buffer_of(tensor); });
    std::vector<Register> dims(call.dims.size());
    std::ranges::transform(call.dims, dims.begin(), [&](const Expr& dim) { return code_.value_of(dim); });
    for (const Expr& blocks : call.blocks) dims.push_back(code_.value_of(blocks));
    runtime::CallSite site{
        kernels_.at(call.symbol), std::ssize(buffers), call.checks, call.nodes, {}, call.device,
        !call.backend.empty()};
    for (const TensorId result : call.results)
      site.results.push_back(
          {buffer_of(result), static_cast<int64_t>(entry_.tensors[result].dtype), bytes_of(result)});
    code_.call(std::move(site), size_of(call.scratch_bytes), buffers, dims);
    notes_.push_back(notes_on(call, entry_, code_));
  }

  void emit(const Transfer& transfer, const Step&) {
    code_.emit(Opcode::Copy, {buffer_of(transfer.to), buffer_of(transfer.from), bytes_of(transfer.to)});
  }

  void emit(const ReadSizes& read, const Step& step) {
    const int64_t buffer = buffer_of(read.tensor);
    for (size_t i = 0; i < step.defines.size(); ++i) {
      const Register size = code_.define(step.defines[i]);
      code_.emit(Opcode::Load, {size, buffer, static_cast<int64_t>(i)});
      const auto [least, most] = step.defines[i].declared_range();
      if (least != INT64_MIN) {
        code_.require(code_.apply(Opcode::LessEqual, code_.constant(least), size),
                      fmt::format("{}: a size is below {}", step.place, least));
      }
      if (most != INT64_MAX) {
        code_.require(code_.apply(Opcode::LessEqual, size, code_.constant(most)),
                      fmt::format("{}: a size is above {}", step.place, most));
      }
    }
  }

  // Pairs of a variable that `step` defines and its next value.
  using Moves = std::vector<std::pair<Register, Register>>;

  void add_moves(Moves& moves, std::span<const Expr> to, TensorId from, const Step& step) {
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (!has(step.defines, to[axis])) continue;
      // Through a copy, since the value may be another of the variables.
      moves.emplace_back(code_.value_of(to[axis]), code_.new_variable());
      code_.emit(Opcode::Move, {moves.back().second, size_of(entry_.tensors[from].shape[axis])});
    }
  }

  void emit_moves(const Moves& moves) {
    for (const auto& [to, from] : moves) code_.emit(Opcode::Move, {to, from});
  }

  // The results stay where the arm computed them: no other scope shares its pools.
  void emit(const Branch& branch, const Step& step) {
    for (const Expr& variable : step.defines) code_.define(variable);
    for (const TensorId result : branch.results) buffers_[result] = code_.new_buffer(device_of(result));
    const auto emit_arm = [&](const Scope& arm) {
      code_.conditionally([&] {
        emit_scope(arm);
        Moves moves;
        for (size_t i = 0; i < branch.results.size(); ++i) {
          code_.emit(Opcode::Bind, {buffer_of(branch.results[i]), buffer_of(arm.results[i])});
          add_moves(moves, entry_.tensors[branch.results[i]].shape, arm.results[i], step);
        }
        emit_moves(moves);
      });
    };
    const size_t to_second = code_.emit(Opcode::JumpUnless, {code_.value_of(branch.condition), 0});
    emit_arm(branch.arms[0]);
    const size_t to_end = code_.emit(Opcode::Jump, {0});
    code_.land(to_second);
    emit_arm(branch.arms[1]);
    code_.land(to_end);
  }

  // Each result has a pool. A carried value is copied there, out of the way of the next iteration, and a
  // scanned one is appended.
  void emit(const Loop& loop, const Step& step) {
    const Register zero = code_.constant(0);
    for (const Expr& variable : step.defines) code_.emit(Opcode::Move, {code_.define(variable), zero});
    const Register iteration = code_.value_of(loop.iteration);
    const Register limit = code_.value_of(loop.limit);
    std::vector<int64_t> pools;
    for (const TensorId result : loop.results) {
      pools.push_back(reserve_pool(device_of(result), zero));
      buffers_[result] = code_.place(pools.back(), zero);
    }
    const auto carry = [&](std::span<const TensorId> values, Moves& moves) {
      for (size_t i = 0; i < loop.initial.size(); ++i) {
        code_.emit(Opcode::Extend, {pools[i], bytes_of(values[i])});
        code_.emit(Opcode::Place, {buffer_of(loop.results[i]), pools[i], zero});
        code_.emit(Opcode::Copy, {buffer_of(loop.results[i]), buffer_of(values[i]), bytes_of(values[i])});
        add_moves(moves, entry_.tensors[loop.results[i]].shape, values[i], step);
      }
    };
    Moves first;
    carry(loop.initial, first);
    emit_moves(first);

    code_.conditionally([&] {
      const auto head = static_cast<int64_t>(code_.position());
      const size_t at_limit =
          code_.emit(Opcode::JumpUnless, {code_.apply(Opcode::Less, iteration, limit), 0});
      emit_scope(loop.body);
      const Register proceeds = code_.apply(Opcode::Or, code_.value_of(loop.proceeds),
                                            zero);  // a copy, which the moves leave alone
      Moves moves{{iteration, code_.apply(Opcode::Add, iteration, code_.constant(1))}};
      for (size_t i = loop.initial.size(); i < loop.results.size(); ++i)
        append_scanned(loop, i, pools[i], moves, step);
      carry(loop.body.results, moves);
      emit_moves(moves);
      const size_t at_stop = code_.emit(Opcode::JumpUnless, {proceeds, 0});
      code_.emit(Opcode::Jump, {head});
      code_.land(at_limit);
      code_.land(at_stop);
    });
  }

  void append_scanned(const Loop& loop, size_t i, int64_t pool, Moves& moves, const Step& step) {
    const TensorId piece = loop.body.results[i];
    const Register zero = code_.constant(0);
    const Register iteration = code_.value_of(loop.iteration);
    const size_t earlier_moves = moves.size();
    add_moves(moves, std::span(entry_.tensors[loop.results[i]].shape).subspan(1), piece, step);
    for (const auto& [before, now] : std::span(moves).subspan(earlier_moves)) {
      code_.require(code_.apply(Opcode::Or, code_.apply(Opcode::Equal, iteration, zero),
                                code_.apply(Opcode::Equal, before, now)),
                    fmt::format("{}: a scanned output changes its shape between iterations", step.place));
    }
    const Register offset = code_.apply(Opcode::Mul, iteration, bytes_of(piece));
    code_.emit(Opcode::Extend, {pool, code_.apply(Opcode::Add, offset, bytes_of(piece))});
    code_.emit(Opcode::Copy, {code_.place(pool, offset), buffer_of(piece), bytes_of(piece)});
    code_.emit(Opcode::Place, {buffer_of(loop.results[i]), pool, zero});
  }

  const Entry& entry_;
  std::span<const runtime::VirtualDevice> devices_;
  const std::map<std::string, int64_t>& kernels_;
  Assembler code_;
  std::vector<std::optional<int64_t>> buffers_;  // for each owner
  std::vector<int64_t> outputs_;                 // their buffers
  std::vector<runtime::CallNotes> notes_;        // for each call site
  int64_t arena_bytes_ = 0;
};

}  // namespace

LoweredProgram lower(const Program& program) {
  LoweredProgram lowered;
  lowered.plan.devices = program.devices;
  lowered.plan.default_device = program.default_device;
  std::map<std::string, int64_t> kernels;
  for (const Entry& entry : program.entries) {
    for_each_call(entry.scope, [&](const KernelCall& call) {
      if (kernels.try_emplace(call.symbol, kernels.size()).second)
        lowered.plan.kernels.push_back(
            {call.symbol, call.backend.empty() ? program.devices[call.device].kind : call.backend,
             call.launches});
    });
    const std::vector<Expr> dimensions = dimensions_of(entry);
    lowered.signatures.push_back(signature_of(entry, dimensions));
    EntryLowering lowering(entry, dimensions, kernels, program.devices);
    lowered.plan.functions.push_back(lowering.run());
    lowered.notes.entries.push_back(lowering.take_notes());
    lowered.arena_bytes = std::max(lowered.arena_bytes, lowering.arena_bytes());
  }
  return lowered;
}

}  // namespace tilery::plan
