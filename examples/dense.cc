// Builds a dense layer whose activation is a kernel of our own, compiles it, runs it and checks it.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <tilery/compiler.hpp>

namespace api = tilery::api;
namespace te = tilery::api::te;

namespace {

constexpr int64_t kSize = 1024;

te::Kernel leaky_relu() {
  const te::Tensor x = te::placeholder({te::dim("rows"), kSize});
  const auto element = [&](const te::Indices& i) { return te::where(x.at(i) > 0, x.at(i), x.at(i) * 0.25); };
  return {{x}, {te::compute(x.shape(), element)}, "leaky_relu"};
}

int run() {
  std::vector<float> weights(kSize * kSize), row(kSize);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<float>(i % 7) - 3;
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(i % 5) - 2;

  api::GraphBuilder g;
  const api::Value x = g.input("x", {te::dim("batch"), kSize}, "float32");
  const api::Value w = g.constant(api::constant(weights, {kSize, kSize}, "float32"));
  const api::Value y = g.call(leaky_relu(), {matmul(x, w) + 1.0}).front();
  const api::Model model = api::compile(g.finish({{"y", y}})).load();

  const std::vector<int64_t> shape{1, kSize};
  const api::Tensor input = api::Tensor::empty(shape, TILERY_FLOAT32);
  std::copy_n(row.begin(), kSize, static_cast<float*>(input.ref().data));
  const api::Outputs outputs = model.run({input.ref()});

  float error = 0;
  for (int64_t j = 0; j < kSize; ++j) {
    float sum = 1;
    for (int64_t k = 0; k < kSize; ++k) sum += row[k] * weights[k * kSize + j];
    error += std::abs(static_cast<const float*>(outputs[0].data)[j] - std::max(sum, sum / 4));
  }
  std::cout << "error: " << error << '\n';
  return error == 0 ? 0 : 1;
}

}  // namespace

int main() {
  try {
    return run();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
