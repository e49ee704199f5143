// Exchanges tensors with other libraries, without copying, through DLPack's binary interface.
#pragma once

#include <cstdint>

#include "runtime/tensor.h"

namespace tilery::runtime::dlpack {

// These have the layouts of DLTensor, DLManagedTensor and DLManagedTensorVersioned. They are declared here
// because the header that distributions package is older than the last of them.
struct Description {
  void* data;
  int32_t device_type;
  int32_t device_index;
  int32_t rank;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in elements; null for dense and row-major
  uint64_t byte_offset;
};

struct Legacy {
  Description tensor;
  void* context;
  void (*release)(Legacy*);
};

struct Versioned {
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kCopied = 2;
  static constexpr uint64_t kPadded = 4;  // an element of under 8 bits has a byte to itself

  uint32_t major;
  uint32_t minor;
  void* context;
  void (*release)(Versioned*);
  uint64_t flags;
  Description tensor;
};

// The result holds the elements until its `release` is called.
Versioned* to_versioned(const Tensor& tensor);
// Refuses a tensor that would need a flag.
Legacy* to_legacy(const Tensor& tensor);

// These release `managed` when its elements are no longer used, which is at once if they throw. On a GPU they
// wait for its default stream, on which the elements must be ready.
Tensor adopt(Versioned* managed);
Tensor adopt(Legacy* managed);

}  // namespace tilery::runtime::dlpack
