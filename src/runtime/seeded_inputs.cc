#include "runtime/seeded_inputs.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

// No one choice is valid for every model: an index may have to be 0, and a divisor may not be.
enum class Integers { ZeroOrOne, Zero, One };

// A float is the exponent of 0.5 with a random fraction.
uint64_t element_bits(DType type, Integers integers, uint64_t random) {
  switch (type) {
    case DType::Float16: return 0x3800 | random >> 54;
    case DType::BFloat16: return 0x3f00 | random >> 57;
    case DType::Float32: return 0x3f000000 | random >> 41;
    case DType::Float64: return 0x3fe0000000000000 | random >> 12;
    case DType::Float8E4M3FN: return 0x30 | random >> 61;
    case DType::Float8E4M3FNUZ: return 0x38 | random >> 61;
    case DType::Float8E5M2: return 0x38 | random >> 62;
    case DType::Float8E5M2FNUZ: return 0x3c | random >> 62;
    case DType::Float8E8M0: return 0x7e;
    case DType::Float4E2M1: return 1;
    default: return integers == Integers::ZeroOrOne ? random & 1 : integers == Integers::One;
  }
}

std::vector<int64_t> choose_shape(const Signature& signature, const TensorInfo& input,
                                  const std::map<std::string, int64_t>& dims) {
  std::vector<int64_t> shape;
  for (const Extent& extent : input.shape) {
    if (extent.fixed) {
      shape.push_back(*extent.fixed);
    } else if (extent.dimension) {
      const Dimension& dimension = signature.dimensions[*extent.dimension];
      const auto chosen = dims.find(dimension.name);
      shape.push_back(chosen != dims.end() ? chosen->second
                                           : std::max(dimension.min, std::min<int64_t>(1, dimension.max)));
    } else {
      throw invalid_input("cannot make up input '{}' of shape {}; give --inputs", input.name,
                          to_string(input.shape));
    }
  }
  return shape;
}

std::vector<Tensor> seeded_inputs(const Signature& signature, const std::map<std::string, int64_t>& dims,
                                  Integers integers) {
  for (const auto& [name, size] : dims) {
    if (std::ranges::count(signature.dimensions, name, &Dimension::name) > 0) continue;
    const std::string known =
        comma_list(signature.dimensions, [](const Dimension& dimension) { return dimension.name; });
    throw invalid_input("there is no dimension '{}'; the model has {}", name, known.empty() ? "none" : known);
  }
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : signature.inputs) {
    const auto bytes = inputs.emplace_back(input.dtype, choose_shape(signature, input, dims)).bytes();
    const int element_size = size_in_bytes(input.dtype);
    for (size_t offset = 0; offset < bytes.size(); offset += element_size) {
      const uint64_t bits = element_bits(input.dtype, integers, random());
      std::memcpy(&bytes[offset], &bits, element_size);
    }
  }
  return inputs;
}

}  // namespace

std::vector<Tensor> accepted_seeded_inputs(const Signature& signature,
                                           const std::map<std::string, int64_t>& dims,
                                           const std::function<void(std::span<const TensorView>)>& run) {
  for (const Integers integers : {Integers::ZeroOrOne, Integers::Zero, Integers::One}) {
    std::vector<Tensor> inputs = seeded_inputs(signature, dims, integers);
    try {
      run(views_of(inputs));
      return inputs;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::InvalidInput) throw;
      if (integers == Integers::One)
        throw error.within("the model refuses made-up inputs, so give --inputs or --dim");
    }
  }
  throw internal_error("no inputs were tried");
}

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  return views;
}

}  // namespace tilery::runtime
