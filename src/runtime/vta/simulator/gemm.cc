#include "runtime/vta/simulator/gemm.h"

namespace tilery::runtime::vta {
namespace {

// The block is a multiple of `kChunk`, whose fixed length lets the compiler vectorise with no remainder.
template <size_t kChunk>
void multiply_row(int32_t* __restrict sums, const int8_t* input, const int8_t* weights, size_t block) {
  for (size_t first = 0; first < block; first += kChunk) {
    for (size_t j = 0; j < block; ++j) {
      const int8_t* row = weights + j * block + first;
      int32_t sum = 0;
#pragma GCC unroll 1
      for (size_t k = 0; k < kChunk; ++k) sum += input[first + k] * row[k];
      sums[j] = static_cast<int32_t>(static_cast<uint32_t>(sums[j]) + static_cast<uint32_t>(sum));
    }
  }
}

}  // namespace

void multiply(const Computation& computation, std::span<const MicroOp> micro_ops, const Config& config,
              const GemmOperands& operands) {
  const size_t batch = config.batch();
  const size_t block = config.block();
  const auto by_row = block >= 16 ? multiply_row<16> : block == 8 ? multiply_row<8> : multiply_row<1>;
  const Loop& outer = computation.outer;
  const Loop& inner = computation.inner;
  for (int64_t o = 0; o < outer.extent; ++o) {
    for (int64_t i = 0; i < inner.extent; ++i) {
      for (const MicroOp& op : micro_ops) {
        const size_t dst = op.dst + o * outer.dst + i * inner.dst;
        const size_t src = op.src + o * outer.src + i * inner.src;
        const size_t weight = op.weight + o * outer.weight + i * inner.weight;
        for (size_t b = 0; b < batch; ++b) {
          by_row(operands.sums + (dst * batch + b) * block, operands.inputs + (src * batch + b) * block,
                 operands.weights + weight * block * block, block);
        }
      }
    }
  }
}

}  // namespace tilery::runtime::vta
