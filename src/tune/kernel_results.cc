#include "tune/kernel_results.h"

#include <algorithm>
#include <array>

#include "driver/divergence.h"

namespace tilery::tune {
namespace {

// Empty if they agree.
std::string describe_difference(const runtime::Tensor& actual, const runtime::Tensor& expected,
                                std::optional<double> tolerance) {
  if (actual.dtype() != expected.dtype() || actual.bytes().size() != expected.bytes().size())
    return "has another size than the default's";
  if (text_of(actual.bytes()) == text_of(expected.bytes())) return "";
  const DType dtype = expected.dtype();
  if (!is_float(dtype)) return "differs from the default's";
  const double error = driver::relative_error(driver::numbers_of(dtype, actual.bytes()),
                                              driver::numbers_of(dtype, expected.bytes()));
  if (error <= std::max(driver::tolerance_for(dtype, {}), tolerance.value_or(0))) return "";
  return fmt::format("differs from the default's, with a relative error of {:.2g}", error);
}

}  // namespace

KernelResults::KernelResults(const runtime::Runnable& model, std::span<const runtime::TensorView> inputs,
                             const Poll& poll, bool watches_kernels) {
  std::map<int64_t, size_t> seen;  // how many results of each kernel
  const runtime::Runnable::Observer keep = [&](const runtime::CallSite& site, DType dtype, Bytes result) {
    if (seen[site.kernel]++ >= site.results.size()) return;
    const runtime::Tensor copy(dtype, std::array{std::ssize(result) / int64_t{size_in_bytes(dtype)}});
    std::ranges::copy(result.first(copy.bytes().size()), copy.bytes().begin());
    results_.push_back({model.artifact().plan(model.variant()).kernels.at(site.kernel).symbol, copy});
  };
  for (const runtime::Tensor& output : model.run(inputs, poll, watches_kernels ? keep : nullptr))
    results_.push_back({"", output});
}

std::optional<KernelResults::Difference> KernelResults::difference_from(
    const KernelResults& expected, std::optional<double> tolerance) const {
  if (!std::ranges::equal(results_, expected.results_, {}, &Result::kernel, &Result::kernel))
    return Difference{"", "the run calls other kernels than with the default schedules"};
  for (size_t i = 0; i < results_.size(); ++i) {
    const auto& [kernel, tensor] = results_[i];
    if (const std::string problem = describe_difference(tensor, expected.results_[i].tensor, tolerance);
        !problem.empty())
      return Difference{kernel, (kernel.empty() ? "an output " : "its result ") + problem};
  }
  return std::nullopt;
}

}  // namespace tilery::tune
