// Seeded inputs for a function, and comparison of its outputs with the reference interpreter's.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "expr/scalar.h"
#include "expr/traverse.h"
#include "loop/interpreter.h"
#include "loop/schedule/schedule.h"

namespace tilery::test {

using Tensor = loop::Bytes;
using Tensors = std::vector<Tensor>;

inline int64_t evaluate(const expr::Expr& size, const loop::Function& function,
                        std::span<const int64_t> dims) {
  expr::Substitution values;
  for (size_t i = 0; i < dims.size(); ++i) values[function.dims[i]] = dims[i];
  return substitute(size, values).as_integer().value();
}

inline Tensor tensor_of(DType type, const std::vector<expr::Scalar>& elements) {
  Tensor tensor(elements.size() * size_in_bytes(type));
  for (size_t i = 0; i < elements.size(); ++i)
    write_scalar(convert(type, elements[i]), &tensor[i * size_in_bytes(type)]);
  return tensor;
}

inline Tensor tensor_of(DType type, const std::vector<double>& values) {
  std::vector<expr::Scalar> elements;
  elements.reserve(values.size());
  for (const double value : values) elements.push_back(expr::make_real(DType::Float64, value));
  return tensor_of(type, elements);
}

// Multiples of 1/8 in [-2, 2], or small integers, so that short sums are exact in any order.
inline Tensors random_inputs(const loop::Function& function, std::span<const int64_t> dims = {},
                             unsigned seed = 1) {
  std::mt19937 random(seed);
  Tensors inputs;
  for (const expr::Buffer& input : function.inputs) {
    std::vector<double> values(evaluate(element_count(input.shape()), function, dims));
    for (double& value : values)
      value = (static_cast<double>(random() % 33) - 16) / (is_float(input.dtype()) ? 8 : 1);
    inputs.push_back(tensor_of(input.dtype(), values));
  }
  return inputs;
}

inline Tensors interpret(const loop::Function& function, const Tensors& inputs,
                         std::span<const int64_t> dims = {}) {
  return loop::interpret(function, {inputs.begin(), inputs.end()}, dims);
}

// The inputs of the scheduled function, given those of the original.
inline Tensors scheduled_inputs(const loop::Function& original, const loop::Schedule& schedule,
                                const Tensors& inputs) {
  std::unordered_map<expr::Buffer, Tensor> known;
  auto inputs_of = [&](const loop::Function& function) {
    Tensors found;
    for (const expr::Buffer& input : function.inputs) found.push_back(known.at(input));
    return found;
  };
  for (size_t i = 0; i < inputs.size(); ++i) known[original.inputs[i]] = inputs[i];
  for (const loop::Function& step : schedule.precomputed())
    known[step.outputs[0]] = interpret(step, inputs_of(step))[0];
  return inputs_of(schedule.function());
}

// Within `tolerance`, relative to the expected value or to 1 if that is smaller. NaN matches only NaN.
inline testing::AssertionResult agree(const loop::Function& function, const Tensors& actual,
                                      const Tensors& expected, double tolerance = 0) {
  for (size_t t = 0; t < expected.size(); ++t) {
    if (actual[t].size() != expected[t].size())
      return testing::AssertionFailure() << "output " << t << " has another size";
    const DType type = function.outputs[t].dtype();
    for (size_t at = 0; at < expected[t].size(); at += size_in_bytes(type)) {
      const expr::Scalar a = expr::read_scalar(type, &actual[t][at]);
      const expr::Scalar e = expr::read_scalar(type, &expected[t][at]);
      const bool is_close =
          std::isfinite(e.real) && std::abs(a.real - e.real) <= tolerance * std::max(1.0, std::abs(e.real));
      if (a.integer == e.integer &&
          (a.real == e.real || is_close || (std::isnan(a.real) && std::isnan(e.real))))
        continue;
      return testing::AssertionFailure()
             << "element " << at / size_in_bytes(type) << " of output " << t << " is "
             << (is_float(type) ? testing::PrintToString(a.real) : std::to_string(a.integer)) << ", not "
             << (is_float(type) ? testing::PrintToString(e.real) : std::to_string(e.integer));
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tilery::test
