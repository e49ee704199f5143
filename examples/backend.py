"""A back end that computes dense layers with a C function of its own. docs/backends.md explains it."""

import numpy as np

import tilery
from tilery.backends import Backend, Match, Module, Region, Rule, Source, anything, constant, either, op

# Every region has the same text here, so it is compiled and linked once.
LIBRARY = """
#include <stdint.h>

void dense(const float* x, const float* w, const float* b, float* y,
           int64_t m, int64_t k, int64_t n, int relu) {
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      float sum = b[j];
      for (int64_t p = 0; p < k; ++p) sum += x[i * k + p] * w[j * k + p];
      y[i * n + j] = relu && sum < 0 ? 0 : sum;
    }
  }
}
"""

product = op("matmul", anything("x"), constant("w"))
layer = op("add", product, constant("b"))


def accepts(match: Match) -> bool:
    x, w, b = match["x"], match["w"], match["b"]
    return x.dtype == "float32" and len(x.shape) == len(w.shape) == 2 and b.shape == w.shape[1:]


def implement(region: Region) -> Module:
    (match,), (y,) = region.matches, region.outputs
    x, w, b = match["x"], match["w"], match["b"]
    (m, k), n = x.shape, y.shape[1]  # each a number, or C such as "dims[0]"
    relu = int(match.nodes[-1].op == "relu")
    call = f"""
    #include <stdint.h>
    void dense(const float*, const float*, const float*, float*, int64_t, int64_t, int64_t, int);

    int32_t {region.function}(void* const* buffers, const int64_t* dims, const void* threads) {{
      dense(buffers[{x.id}], buffers[{w.id}], buffers[{b.id}], buffers[{y.id}], {m}, {k}, {n}, {relu});
      return 0;
    }}"""
    # `dense` wants its weights transposed, which then happens when the model is compiled.
    return Module([Source(call), Source(LIBRARY)], layouts={w.id: (1, 0)})


DENSE = Backend("dense", [Rule("layer", either(op("relu", layer), layer), accepts)], implement)


def main() -> None:
    random = np.random.default_rng(0)
    x, w, b = (random.standard_normal(shape, np.float32) for shape in ((5, 64), (64, 32), (32,)))
    builder = tilery.GraphBuilder()
    hidden = tilery.ops.relu(builder.input("x", ["batch", 64]) @ w + b)
    graph = builder.finish(y=hidden.sum(1))

    for partition in "prefer-external", "measured":
        artifact = tilery.compile(graph, backends=[DENSE], partition=partition)
        y = artifact.load().run({"x": x})["y"]
        np.testing.assert_allclose(y, np.maximum(x @ w + b, 0).sum(1), rtol=1e-5)
        print(f"{partition}:", [(kernel["name"], kernel["backend"]) for kernel in artifact.report["kernels"]])


if __name__ == "__main__":
    main()
