// An operator is a plain struct that holds its attributes and has these members:
//
//   std::string_view name;    an identifier, such as "conv"
//   Structure structure;
//   TensorType infer(Types inputs, Assertions& assertions) const;                the shape rule
//   Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;    what it means
//   bool operator==(const Self&) const;
//
// One with several results returns vectors from both, and `compute` takes `Types results`. Where they apply,
// it also has `attributes`, `reduced_axes`, `permuted`, `schedule`, `may_widen_weights` and
// `decodes_weights`, as described in class Operator.
#pragma once

#include <concepts>
#include <string_view>

#include "expr/buffer.h"
#include "graph/type.h"
#include "loop/schedule/trace.h"

namespace tilery::loop {
class Builder;
}

namespace tilery::graph {

using expr::Buffer;
using Types = std::span<const TensorType>;
using Buffers = std::span<const Buffer>;

// How results depend on inputs, which decides what fuses with what.
enum class Structure {
  Map,          // an element comes from the same position of each input, after broadcasting
  View,         // an element is a copy of one found elsewhere
  Reshape,      // a view that leaves the bytes as they are
  Reduction,    // combines elements along `reduced_axes`
  Window,       // combines neighbours, as pooling does
  Contraction,  // sums products of two inputs
  Opaque,       // fuses with nothing
};

// A condition on dimensions that is checked as soon as they have their values.
struct Assertion {
  Expr condition;
  std::string message;
};

class Assertions {
 public:
  // Throws InvalidModel if the condition never holds, and keeps it for run time if that depends on sizes.
  void require(const Expr& condition, std::string message);

  const std::vector<Assertion>& undecided() const { return undecided_; }

 private:
  std::vector<Assertion> undecided_;
};

template <class T>
concept OperatorDefinition = std::equality_comparable<T> && requires(const T& definition) {
  { definition.name } -> std::convertible_to<std::string_view>;
  { definition.structure } -> std::convertible_to<Structure>;
};

// Holds any operator definition, so the set of operators is open.
class Operator {
 public:
  template <class Definition>
    requires(!std::same_as<Definition, Operator> && OperatorDefinition<Definition>)
  Operator(Definition definition)
      : self_(std::make_shared<const Holder<Definition>>(std::move(definition))) {}

  std::string_view name() const { return self_->name(); }
  Structure structure() const { return self_->structure(); }
  // For people to read: "axes=[1], epsilon=1e-05".
  std::string attributes() const { return self_->attributes(); }

  // Throws InvalidModel for inputs that the operator does not take.
  std::vector<TensorType> infer(Types inputs, Assertions& assertions) const {
    return self_->infer(inputs, assertions);
  }
  // Adds the stages of the reference computation. `results` is what `infer` gave.
  std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types results) const {
    return self_->compute(b, inputs, results);
  }

  // The axes of the first input that a Reduction combines, in increasing order.
  Axes reduced_axes() const { return self_->reduced_axes(); }
  // The operator that does the same work on transposed tensors, whose axis i is axis `order[i]` of the
  // original ones. Inputs of rank 0 stay as they are; other ranks are first raised to that of the result.
  std::optional<Operator> permuted(const Axes& order) const { return self_->permuted(order); }

  // Whether its results are worth storing in place of the weights that they come from, even if they are
  // larger.
  bool may_widen_weights() const { return self_->may_widen_weights(); }

  // Whether it widens weights that must stay as they are stored, however small.
  bool decodes_weights() const { return self_->decodes_weights(); }
  // The steps that a user gave an Opaque operator. Null leaves them to the back end.
  const loop::Trace* schedule() const { return self_->schedule(); }

  template <class Definition>
  const Definition* as() const {
    const auto* holder = dynamic_cast<const Holder<Definition>*>(self_.get());
    return holder ? &holder->definition : nullptr;
  }

  bool operator==(const Operator& other) const { return self_->equals(other); }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::string_view name() const = 0;
    virtual Structure structure() const = 0;
    virtual std::string attributes() const = 0;
    virtual std::vector<TensorType> infer(Types inputs, Assertions& assertions) const = 0;
    virtual std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types results) const = 0;
    virtual Axes reduced_axes() const = 0;
    virtual std::optional<Operator> permuted(const Axes& order) const = 0;
    virtual bool may_widen_weights() const = 0;
    virtual bool decodes_weights() const = 0;
    virtual const loop::Trace* schedule() const = 0;
    virtual bool equals(const Operator& other) const = 0;
  };
  template <class Definition>
  struct Holder;

  std::shared_ptr<const Interface> self_;
};

template <class Definition>
struct Operator::Holder final : Interface {
  explicit Holder(Definition held) : definition(std::move(held)) {}

  std::string_view name() const override { return definition.name; }
  Structure structure() const override { return definition.structure; }

  std::string attributes() const override {
    if constexpr (requires { definition.attributes(); }) return definition.attributes();
    return {};
  }
  std::vector<TensorType> infer(Types inputs, Assertions& assertions) const override {
    return {definition.infer(inputs, assertions)};
  }
  std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types results) const override {
    if constexpr (requires { definition.compute(b, inputs, results); }) {
      return definition.compute(b, inputs, results);
    } else {
      return {definition.compute(b, inputs, results[0])};
    }
  }
  Axes reduced_axes() const override {
    if constexpr (requires { definition.reduced_axes(); }) return definition.reduced_axes();
    return {};
  }
  std::optional<Operator> permuted([[maybe_unused]] const Axes& order) const override {
    if constexpr (requires { definition.permuted(order); }) return Operator(definition.permuted(order));
    return std::nullopt;
  }
  bool may_widen_weights() const override {
    if constexpr (requires { Definition::may_widen_weights; }) return Definition::may_widen_weights;
    return false;
  }
  bool decodes_weights() const override {
    if constexpr (requires { Definition::decodes_weights; }) return Definition::decodes_weights;
    return false;
  }
  const loop::Trace* schedule() const override {
    if constexpr (requires { definition.schedule(); }) return definition.schedule();
    return nullptr;
  }
  bool equals(const Operator& other) const override {
    const Definition* same_kind = other.as<Definition>();
    return same_kind && *same_kind == definition;
  }

  Definition definition;
};

}  // namespace tilery::graph
