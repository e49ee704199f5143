// The passes change layouts, so tensors are compared as sorted lists of numbers.
#include "driver/divergence.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "expr/scalar.h"

namespace tilery::driver {
namespace {

using runtime::CallSite;

// A long loop would otherwise fill the memory. Later results are not compared.
constexpr size_t kMostNumbersKept = size_t{1} << 28;
// Sorting cancels some of the error.
constexpr double kShareOfTolerance = 0.1;

std::vector<double> sorted_numbers(DType dtype, Bytes elements) {
  std::vector<double> numbers = numbers_of(dtype, elements);
  const auto nans = std::ranges::partition(numbers, [](double x) { return !std::isnan(x); });
  std::sort(numbers.begin(), nans.begin());
  return numbers;
}

struct Result {
  const CallSite* site;
  DType dtype;
  std::vector<double> numbers;
  bool has_counterpart = false;
};

}  // namespace

std::vector<double> numbers_of(DType dtype, Bytes elements) {
  const size_t width = size_in_bytes(dtype);
  std::vector<double> numbers(elements.size() / width);
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = convert(DType::Float64, expr::read_scalar(dtype, &elements[i * width])).real;
  return numbers;
}

double relative_error(std::span<const double> actual, std::span<const double> expected) {
  // In units of the largest number, so that no square overflows.
  double unit = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(actual[i]) && std::isfinite(expected[i])) {
      unit = std::max({unit, std::abs(actual[i]), std::abs(expected[i])});
    } else if (actual[i] != expected[i] && !(std::isnan(actual[i]) && std::isnan(expected[i]))) {
      return INFINITY;
    }
  }
  if (unit == 0) return 0;
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(expected[i])) continue;
    const double wanted = expected[i] / unit;
    const double difference = actual[i] / unit - wanted;
    error += difference * difference;
    norm += wanted * wanted;
  }
  return norm == 0 ? unit * std::sqrt(error) : std::sqrt(error / norm);
}

double tolerance_for(DType dtype, std::optional<double> chosen) {
  if (!is_float(dtype)) return 0;
  if (dtype == DType::Float16) return chosen.value_or(1e-2);
  return chosen.value_or(dtype == DType::BFloat16 ? 5e-2 : 1e-4);
}

std::vector<std::string> first_divergence(const runtime::Runnable& artifact,
                                          const runtime::Runnable& reference,
                                          std::span<const runtime::TensorView> inputs,
                                          std::optional<double> tolerance) {
  std::vector<Result> unexplained;
  size_t numbers_seen = 0;
  artifact.run(inputs, {}, [&](const CallSite& site, DType dtype, Bytes elements) {
    // Each result also costs some memory of its own.
    numbers_seen += elements.size() / size_in_bytes(dtype) + sizeof(Result);
    if (numbers_seen <= kMostNumbersKept)
      unexplained.push_back({&site, dtype, sorted_numbers(dtype, elements)});
  });

  const auto explain = [&](const CallSite& site, DType dtype, Bytes elements) {
    std::vector<double> numbers;
    for (Result& result : unexplained) {
      if (result.dtype != dtype || result.numbers.size() * size_in_bytes(dtype) != elements.size()) continue;
      if (numbers.empty()) numbers = sorted_numbers(dtype, elements);
      result.has_counterpart |=
          std::ranges::find_first_of(site.nodes, result.site->nodes) != site.nodes.end();
      if (relative_error(result.numbers, numbers) <= kShareOfTolerance * tolerance_for(dtype, tolerance))
        result.site = nullptr;
    }
    std::erase_if(unexplained, [](const Result& result) { return result.site == nullptr; });
  };
  // A kernel may only put an input in another layout.
  for (const runtime::TensorView& input : inputs) {
    const runtime::Tensor dense(input.dtype, input.shape);
    copy_dense(input, dense.bytes().data());
    explain({}, input.dtype, dense.bytes());
  }
  reference.run(inputs, {}, explain);

  const auto first = std::ranges::find_if(unexplained, &Result::has_counterpart);
  return first == unexplained.end() ? std::vector<std::string>() : first->site->nodes;
}

}  // namespace tilery::driver
