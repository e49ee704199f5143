#include "ops/recurrent.h"

#include "ops/computation.h"
#include "ops/formula.h"

namespace tilery::ops {
namespace {

// Independent partial sums, so that a dot product does not wait for each addition in turn.
constexpr int kPartialSums = 4;

enum Input { kFromInput, kWeights, kBias, kLengths, kHidden, kCell, kPeepholes };

// Writes one time step of one sequence.
struct Step {
  loop::Builder& b;
  const Recurrence& how;
  Buffers in;
  Buffer hidden;
  Buffer cell;
  Expr time;
  Expr sequence;

  const Expr& width() const { return hidden.shape()[1]; }
  Expr state(const Expr& unit) const { return hidden({sequence, unit}); }
  Expr from_input(int gate, const Expr& unit) const {
    return in[kFromInput]({time, sequence, gate * width() + unit});
  }

  Expr activated(int which, const Expr& x) const {
    return how.activations[which](how.clip ? clamp(x, like(x, -*how.clip), like(x, *how.clip)) : x);
  }

  Buffer for_units(std::string_view name, const std::function<Expr(const Expr& unit)>& value) const {
    return mutable_array(b, name, {hidden.dtype(), {width()}},
                         [&](const Indices& at) { return value(at[0]); });
  }

  // A row of the weights times a vector, plus the bias.
  Expr recurrent(int gate, const Expr& unit, const std::function<Expr(const Expr& k)>& vector) const {
    Expr row = gate * width() + unit;
    std::vector<Variable> sums;
    sums.reserve(kPartialSums);
    for (int i = 0; i < kPartialSums; ++i) sums.emplace_back(b, "sum", expr::real(hidden.dtype(), 0));
    auto add = [&](const Variable& sum, const Expr& k) {
      sum.set(mul_add(in[kWeights]({row, k}), vector(k), *sum));
    };
    Expr rounds = floor_div(width(), kPartialSums);
    b.for_each({rounds}, [&](const Indices& at) {
      for (int i = 0; i < kPartialSums; ++i) add(sums[i], at[0] * kPartialSums + i);
    });
    b.for_each({floor_mod(width(), kPartialSums)},
               [&](const Indices& at) { add(sums[0], rounds * kPartialSums + at[0]); });
    Expr total = in[kBias]({row});
    for (const Variable& sum : sums) total = total + *sum;
    return b.let("recurrent", total);
  }

  Expr from_state(int gate, const Expr& unit) const {
    return recurrent(gate, unit, [&](const Expr& k) { return state(k); });
  }
  Expr gate(int gate, const Expr& unit) const { return from_input(gate, unit) + from_state(gate, unit); }

  Buffer plain() const {
    return for_units("next", [&](const Expr& unit) { return activated(0, gate(0, unit)); });
  }

  Buffer gru() const {
    Buffer reset = for_units("reset", [&](const Expr& unit) { return activated(0, gate(1, unit)); });
    return for_units("next", [&](const Expr& unit) {
      Expr update = activated(0, gate(0, unit));
      Expr remembered = how.linear_before_reset
                            ? reset({unit}) * from_state(2, unit)
                            : recurrent(2, unit, [&](const Expr& k) { return reset({k}) * state(k); });
      return (1 - update) * activated(1, from_input(2, unit) + remembered) + update * state(unit);
    });
  }

  Buffer lstm() const {
    return for_units("next", [&](const Expr& unit) {
      Expr memory = cell({sequence, unit});
      auto door = [&](int which) {
        Expr sum = gate(which, unit);
        return activated(
            0, in.size() > kPeepholes ? sum + in[kPeepholes]({which * width() + unit}) * memory : sum);
      };
      Expr input = door(0);
      Expr forget = how.couples_forget_gate ? 1 - input : door(2);
      b.store(cell, {sequence, unit}, forget * memory + input * activated(1, gate(3, unit)));
      // From here on, `memory` reads the new cell.
      return door(1) * how.activations[2](memory);
    });
  }

  Buffer next_state() const {
    return how.cell == Recurrence::Cell::Plain ? plain() : how.cell == Recurrence::Cell::Gru ? gru() : lstm();
  }
};

}  // namespace

graph::Values recur(graph::Builder& g, const RecurrentInputs& inputs, const Recurrence& how) {
  graph::Values list{inputs.from_input, inputs.weights, inputs.bias,
                     inputs.lengths,    inputs.hidden,  inputs.cell};
  if (inputs.peepholes.defined()) list.push_back(inputs.peepholes);
  const TensorType& state = inputs.hidden.type();
  TensorType history{state.dtype, joined({{inputs.from_input.shape()[0]}, state.shape})};

  return compute(g, "recur", list, {history, state, state},
                 [how](loop::Builder& b, Buffers in, Types results) {
                   Buffer states = mutable_array(b, "states", results[0], [](const Indices&) { return 0; });
                   Buffer hidden = mutable_array(b, "hidden", results[1], in[kHidden]);
                   Buffer cell = mutable_array(b, "cell", results[2], in[kCell]);
                   b.for_each({hidden.shape()[0]}, [&](const Indices& sequence) {
                     Expr given = clamped_index(in[kLengths](sequence));
                     Expr length = b.let("length", checked(is_within(given, states.shape()[0] + 1), given,
                                                           "a sequence's length is out of range"));
                     b.for_each({length}, [&](const Indices& step) {
                       Expr time = how.reverse ? length - 1 - step[0] : step[0];
                       Buffer next = Step{b, how, in, hidden, cell, time, sequence[0]}.next_state();
                       b.for_each(next.shape(), [&](const Indices& unit) {
                         b.store(hidden, {sequence[0], unit[0]}, next(unit));
                         b.store(states, {time, sequence[0], unit[0]}, next(unit));
                       });
                     });
                   });
                   return std::vector{states, hidden, cell};
                 });
}

}  // namespace tilery::ops
