#include "ops/cook_toom.h"

#include <cmath>

#include "support/error.h"

namespace tilery::ops {
namespace {

// The last point, infinity, is implied. 5/8 and 3/2 round about half as badly as the usual 1 and 2.
std::vector<double> finite_points(size_t count) {
  TILERY_ASSERT(count == 4 || count == 6);
  return count == 4 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
}

// The product of x - p over all the points but one, lowest power first.
std::vector<double> vanishing_polynomial(const std::vector<double>& points, size_t left_out) {
  std::vector<double> product(points.size() + 1);
  product[0] = 1;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i == left_out) continue;
    for (size_t power = product.size(); power-- > 0;)
      product[power] = (power > 0 ? product[power - 1] : 0) - points[i] * product[power];
  }
  return product;
}

Matrix identity(size_t size) {
  Matrix matrix(size, std::vector<double>(size));
  for (size_t i = 0; i < size; ++i) matrix[i][i] = 1;
  return matrix;
}

}  // namespace

CookToom cook_toom(int64_t outputs, int64_t taps) {
  const size_t count = outputs + taps - 1;
  if (outputs == 1) return {identity(count), identity(count), {std::vector<double>(count, 1)}};

  const std::vector<double> points = finite_points(count);
  CookToom matrices{
      {}, Matrix(count, std::vector<double>(taps)), Matrix(outputs, std::vector<double>(count))};
  for (size_t i = 0; i < count; ++i) matrices.input.push_back(vanishing_polynomial(points, i));
  for (size_t i = 0; i < points.size(); ++i) {
    double at_own_point = 1;
    for (const double other : points) at_own_point *= other == points[i] ? 1 : points[i] - other;
    for (int64_t tap = 0; tap < taps; ++tap)
      matrices.weight[i][tap] = std::pow(points[i], tap) / at_own_point;
    for (int64_t output = 0; output < outputs; ++output)
      matrices.output[output][i] = std::pow(points[i], output);
  }
  matrices.weight.back().back() = 1;
  matrices.output.back().back() = 1;
  return matrices;
}

}  // namespace tilery::ops
