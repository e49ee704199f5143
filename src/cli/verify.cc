#include "driver/verify.h"

#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

using runtime::Tensor;

// Larger than 1, which would hide mistakes along an axis, and no multiple of a vector or a tile.
constexpr int64_t kTellingSize = 3;

std::vector<Tensor> made_up_inputs(const runtime::Runnable& model,
                                   const std::map<std::string, int64_t>& dims) {
  const auto run = [&](std::span<const runtime::TensorView> inputs) { model.run(inputs); };
  std::map<std::string, int64_t> larger = dims;
  for (const runtime::Dimension& dimension : model.signature().dimensions)
    larger.emplace(dimension.name, std::clamp(kTellingSize, dimension.min, dimension.max));
  try {
    return accepted_seeded_inputs(model.signature(), larger, run);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidInput) throw;
    return accepted_seeded_inputs(model.signature(), dims, run);
  }
}

std::string place_of_divergence(const std::vector<std::string>& nodes) {
  const std::string names = comma_list(nodes, in_quotes);
  if (nodes.empty()) return ", but no kernel's numbers differ from those of its nodes";
  return (nodes.size() == 1 ? ", first at node " : ", first in the kernel for the nodes ") + names;
}

}  // namespace

void verify(const VerifyCommand& command) {
  ModelToLoad wanted = command.load;
  wanted.options.verify_weights = true;
  const LoadedModel loaded = load(wanted);
  const runtime::Runnable& model = *loaded.model;
  const std::vector<Tensor> inputs =
      command.inputs.empty() ? made_up_inputs(model, command.dims) : read_inputs(model, command.inputs);
  const driver::Verification verification =
      driver::verify(model, std::filesystem::path(command.model), views_of(inputs), command.tolerance);

  for (size_t i = 0; i < inputs.size(); ++i) {
    std::cout << fmt::format("input   {} {}\n", printable(model.signature().inputs[i].name),
                             shape_text(inputs[i].shape()));
  }
  for (const driver::OutputCheck& output : verification.outputs) {
    std::cout << fmt::format("output  {}: {}, with an error of {:.2g} (at most {:.2g})\n",
                             printable(output.name), output.agrees() ? "agrees" : "DIFFERS", output.error,
                             output.tolerance);
  }
  if (!std::ranges::all_of(verification.outputs, &driver::OutputCheck::agrees))
    throw invalid_model("the artifact diverges from the model{}",
                        place_of_divergence(verification.diverging_nodes));
}

}  // namespace tilery::cli
