// One direction of an RNN, a GRU or an LSTM, with the equations and the order of gates that ONNX gives.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Recurrence {
  enum class Cell { Plain, Gru, Lstm };
  using Activation = std::function<Expr(const Expr&)>;

  Cell cell;
  std::vector<Activation> activations;  // f, g and h, as far as the cell has them
  std::optional<float> clip;
  bool reverse = false;
  bool linear_before_reset = false;  // of a GRU
  bool couples_forget_gate = false;  // of an LSTM

  int gates() const { return cell == Cell::Plain ? 1 : cell == Cell::Gru ? 3 : 4; }
};

// All but the lengths are float32, or all are float64. Only an LSTM reads the last two.
struct RecurrentInputs {
  Value from_input;  // [time, batch, gates × hidden]: the input times its weights, plus its bias
  Value weights;     // [gates × hidden, hidden]
  Value bias;        // [gates × hidden]
  Value lengths;     // [batch]
  Value hidden;      // [batch, hidden]
  Value cell;        // [batch, hidden]
  Value peepholes;   // [3 × hidden], or undefined
};

// Gives every hidden state, with zeros beyond a sequence's length; the last hidden state; and the last cell.
graph::Values recur(graph::Builder& g, const RecurrentInputs& inputs, const Recurrence& how);

}  // namespace tilery::ops
