// A small artifact, assembled by hand around the kernels of kernels.c.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <string>

#include "runtime/model.h"
#include "runtime/profile/notes.h"
#include "support/error.h"

namespace tilery::runtime {

std::string handwritten_kernels();

// Over float32 x[n] and y[n] with n <= 1000, and int64 picks[2]:
//   total = (x + y) + y,  picked = {10, 20, 30}[picks]
struct SampleArtifact {
  enum Registers { N, Zero, Two, Three, Four, Size, RegisterCount };
  enum Buffers { X, Y, Picks, Table, Sum, Total, Picked, BufferCount };

  SampleArtifact();

  // Moves everything to the first device of the code's kind. The grids are "add" and "gather", in its first
  // image, with a block for each element.
  void move_to_gpu(GpuCode code, int64_t threads);

  Function& function() { return plan.functions[0]; }
  std::string bytes() const;
  std::shared_ptr<const Artifact> open() const;

  Manifest manifest;
  Plan plan;
  std::vector<GpuCode> gpu_codes;
  Notes notes;
  std::string manifest_text;  // replaces the manifest unless empty
};

template <class Element>
std::vector<Element> elements_of(const Tensor& tensor) {
  const auto* data = reinterpret_cast<const Element*>(tensor.bytes().data());
  const size_t count = tensor.bytes().size() / sizeof(Element);
  return {data, data + count};
}

// x counts from 0, and y is all ones.
struct SampleInputs {
  explicit SampleInputs(int64_t n);

  std::array<int64_t, 1> shape;
  std::array<int64_t, 1> picks_shape{2};
  std::vector<float> x, y;
  std::array<int64_t, 2> picks{2, 0};
  std::array<TensorView, 3> views;
};

inline auto FailsWith(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace tilery::runtime
