#pragma once

#include <cstddef>
#include <vector>

namespace tilery::passes {

// Kernels are known by number, and so are devices.
struct Placing {
  std::vector<int> devices;   // of each kernel
  std::vector<bool> is_free;  // whether that may change
  // For each tensor, the kernels that write or read it. It is copied to all of their devices but one.
  std::vector<std::vector<size_t>> tensors;
};

// Moves free kernels for as long as that saves copies. If they all start on one device, and there is only one
// other, no placing has fewer copies, and none with as few moves fewer kernels.
void make_fewest_copies(Placing& placing);

}  // namespace tilery::passes
