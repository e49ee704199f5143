#include "driver/verify.h"

#include <algorithm>
#include <cmath>

#include "driver/divergence.h"
#include "runtime/model.h"
#include "support/error.h"

namespace tilery::driver {
namespace {

using runtime::Tensor;
using runtime::TensorInfo;

std::shared_ptr<const runtime::Artifact> compile_reference(const ModelSource& model,
                                                           const runtime::Runnable& artifact) {
  File file = File::in_memory("reference");
  CompileOptions options = options_from(artifact.manifest());
  options.is_reference = true;
  compile(model, options, file);
  return std::make_shared<runtime::Artifact>(file);
}

void expect_same_names(const std::vector<TensorInfo>& compiled, const std::vector<TensorInfo>& own,
                       std::string_view what) {
  if (!std::ranges::equal(compiled, own, {}, &TensorInfo::name, &TensorInfo::name))
    throw invalid_input("the artifact was not compiled from this model: their {} have different names", what);
}

double error_of(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || !std::ranges::equal(actual.shape(), expected.shape()))
    return INFINITY;
  if (is_float(actual.dtype()))
    return relative_error(numbers_of(actual.dtype(), actual.bytes()),
                          numbers_of(expected.dtype(), expected.bytes()));
  const size_t width = size_in_bytes(actual.dtype());
  size_t count = 0;
  size_t different = 0;
  for (size_t at = 0; at < actual.bytes().size(); at += width, ++count)
    different +=
        std::ranges::equal(actual.bytes().subspan(at, width), expected.bytes().subspan(at, width)) ? 0 : 1;
  return different == 0 ? 0 : static_cast<double>(different) / static_cast<double>(count);
}

}  // namespace

Verification verify(const runtime::Runnable& artifact, const ModelSource& model,
                    std::span<const runtime::TensorView> inputs, std::optional<double> tolerance) {
  // First, so that bad inputs fail before anything is compiled.
  const std::vector<Tensor> actual = artifact.run(inputs);
  const runtime::Model reference(compile_reference(model, artifact));
  expect_same_names(artifact.signature().inputs, reference.signature().inputs, "inputs");
  expect_same_names(artifact.signature().outputs, reference.signature().outputs, "outputs");
  std::vector<Tensor> expected;
  try {
    expected = reference.run(inputs);
  } catch (const Error& error) {
    throw error.within("the artifact takes the inputs, but the model does not");
  }

  Verification verification;
  for (size_t i = 0; i < actual.size(); ++i) {
    verification.outputs.push_back({artifact.signature().outputs[i].name, error_of(actual[i], expected[i]),
                                    tolerance_for(expected[i].dtype(), tolerance)});
  }
  if (!std::ranges::all_of(verification.outputs, &OutputCheck::agrees))
    verification.diverging_nodes = first_divergence(artifact, reference, inputs, tolerance);
  return verification;
}

}  // namespace tilery::driver
