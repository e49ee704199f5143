#include "cli/inputs.h"

#include <algorithm>

#include "cli/npz.h"

namespace tilery::cli {
namespace {

using runtime::Tensor;

// A file does not say which of the one-byte storage types it holds.
Tensor with_storage_type(Tensor array, DType wanted) {
  if (!is_storage_only(array.dtype()) || !is_storage_only(wanted)) return array;
  Tensor typed(wanted, array.shape());
  std::ranges::copy(array.bytes(), typed.bytes().begin());
  return typed;
}

}  // namespace

std::vector<Tensor> read_inputs(const runtime::Runnable& model, const std::string& path) {
  std::vector<NamedArray> arrays = path.empty() ? std::vector<NamedArray>() : read_npz(path);
  std::vector<std::string_view> names(arrays.size());
  std::ranges::transform(arrays, names.begin(), &NamedArray::name);
  std::vector<Tensor> inputs;
  for (const size_t position : model.match_inputs(names)) {
    const DType wanted = model.signature().inputs[inputs.size()].dtype;
    inputs.push_back(with_storage_type(std::move(arrays[position].tensor), wanted));
  }
  return inputs;
}

}  // namespace tilery::cli
