#include "driver/weights.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "expr/simplify.h"
#include "runtime/kernel_library.h"
#include "runtime/thread_pool.h"
#include "support/error.h"

namespace tilery::driver {
namespace {

graph::Storage uninitialized(size_t size) {
  const std::shared_ptr<std::byte[]> memory(new std::byte[size]);
  return {{memory.get(), size}, memory};
}

// Weights lie anywhere in a model file, and kernels need their elements aligned.
graph::Storage aligned(const graph::Storage& storage, DType type) {
  if (storage.bytes.empty() || reinterpret_cast<uintptr_t>(storage.bytes.data()) % size_in_bytes(type) == 0)
    return storage;
  graph::Storage copy = uninitialized(storage.bytes.size());
  std::memcpy(const_cast<std::byte*>(copy.bytes.data()), storage.bytes.data(), storage.bytes.size());
  return copy;
}

size_t constant_size(const expr::Expr& size) {
  return static_cast<size_t>(simplify(size).as_integer().value());
}

}  // namespace

class Weights::Evaluator {
 public:
  Evaluator(Weights& all, std::span<const Id> wanted, Bytes library)
      : all_(all),
        uses_left_(all.weights_.size()),
        library_(library),
        pool_(runtime::ThreadPool::shared()),
        context_(*pool_) {
    for (const Id id : wanted) ++uses_left_[id];
    // A recipe comes after those of its inputs.
    for (size_t i = all.recipes_.size(); i-- > 0;) {
      const Recipe& recipe = all.recipes_[i];
      if (std::ranges::all_of(recipe.outputs, [&](Id id) { return uses_left_[id] == 0; })) continue;
      for (const Id input : recipe.inputs) ++uses_left_[input];
    }
  }

  graph::Storage take(Id id) {
    // With a stack of its own, since recipes can form a long chain.
    for (std::vector<Id> pending{id}; !pending.empty();) {
      const Weight& weight = all_.weights_[pending.back()];
      if (weight.storage) {
        pending.pop_back();
        continue;
      }
      const Recipe& recipe = all_.recipes_[weight.recipe];
      const auto missing =
          std::ranges::find_if(recipe.inputs, [&](Id input) { return !all_.weights_[input].storage; });
      if (missing == recipe.inputs.end()) {
        run(recipe);
      } else {
        pending.push_back(*missing);
      }
    }
    return use(id);
  }

 private:
  graph::Storage use(Id id) {
    std::optional<graph::Storage>& storage = all_.weights_[id].storage;
    return --uses_left_[id] == 0 ? *std::exchange(storage, std::nullopt) : *storage;
  }

  void run(const Recipe& recipe) {
    const loop::Lowered& lowered = recipe.use.kernel->lowered;
    const loop::Function& function = lowered.function;
    std::vector<graph::Storage> buffers;
    for (size_t i = 0; i < recipe.inputs.size(); ++i)
      buffers.push_back(aligned(use(recipe.inputs[i]), function.inputs[i].dtype()));
    for (const expr::Buffer& output : function.outputs)
      buffers.push_back(uninitialized(constant_size(size_in_bytes(output))));
    std::vector<void*> pointers;
    pointers.reserve(buffers.size());
    for (const graph::Storage& buffer : buffers)
      pointers.push_back(const_cast<std::byte*>(buffer.bytes.data()));

    const int32_t status = library_.find(function.name)(
        pointers.data(), nullptr, context_.with_scratch(constant_size(lowered.scratch_bytes)));
    if (status != 0) throw invalid_model("{}", recipe.use.checks.at(status - 1));
    for (size_t i = 0; i < recipe.outputs.size(); ++i)
      all_.weights_[recipe.outputs[i]].storage = buffers[recipe.inputs.size() + i];
  }

  Weights& all_;
  std::vector<int> uses_left_;
  runtime::KernelLibrary library_;
  std::shared_ptr<runtime::ThreadPool> pool_;
  runtime::ParallelContext context_;
};

Weights::Id Weights::add_stored(graph::Storage storage) {
  weights_.push_back({std::move(storage)});
  return static_cast<Id>(weights_.size()) - 1;
}

std::vector<Weights::Id> Weights::add_derived(loop::Function function, std::vector<Id> inputs) {
  TILERY_ASSERT(function.dims.empty() && function.inputs.size() == inputs.size());
  function.constants.clear();  // there is no earlier time to move work to
  std::vector<Id> outputs;
  for (size_t i = 0; i < function.outputs.size(); ++i) {
    outputs.push_back(static_cast<Id>(weights_.size()));
    weights_.push_back({std::nullopt, static_cast<int>(recipes_.size())});
  }
  recipes_.push_back({kernels_.add(std::move(function), "a derived weight"), std::move(inputs), outputs});
  return outputs;
}

std::vector<int> Weights::write(std::span<const Id> wanted, const Sink& add, Journal& journal,
                                double done_before, double done_after) {
  const double compiled = (done_before + done_after) / 2;
  kernels_.schedule(journal, done_before);
  kernels_.lower(journal, done_before);
  const native::Binary library = kernels_.link(journal, compiled);
  std::vector<int> indices;
  journal.phase("write weights", done_after, [&] {
    Evaluator evaluator(*this, wanted, library);
    for (const Id id : wanted) {
      indices.push_back(add(evaluator.take(id).bytes));
      journal.advance(static_cast<double>(indices.size()) / static_cast<double>(wanted.size()));
    }
  });
  return indices;
}

}  // namespace tilery::driver
