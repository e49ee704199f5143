#pragma once

#include <functional>

#include "onnx/scope.h"
#include "support/error.h"

namespace tilery::onnx {

// Imports a model past its failures. The outputs of a node that failed get guessed types, so that later nodes
// can be examined too; of those, only what is unsupported is reported, since a bad guess would make them look
// invalid.
class BlockerSearch {
 public:
  BlockerSearch(const ModelProto& model, Scope& scope, graph::Builder& builder);

  void try_input(std::string_view name, const std::function<void()>& add);
  void try_node(const NodeProto& node);
  void try_output(std::string_view name, const std::function<void()>& add);

  std::vector<Error> blockers() && { return std::move(blockers_); }

 private:
  bool attempt(bool rests_on_guess, const std::function<void()>& add);
  // Reports those in subgraphs and functions too, once each. Returns whether there are any.
  bool find_unknown_operators(const NodeProto& node, const std::string& place, int depth);
  void guess(std::string_view name, const std::vector<std::string_view>& sources);

  const ModelProto& model_;
  Scope& scope_;
  graph::Builder& builder_;
  std::unordered_map<std::string_view, TypeProto> hints_;
  std::unordered_set<std::string_view> guessed_;
  std::map<const FunctionProto*, bool> has_unknown_;
  std::vector<Error> blockers_;
};

}  // namespace tilery::onnx
