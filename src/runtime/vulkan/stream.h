#pragma once

#include "runtime/gpu/address_map.h"
#include "runtime/vulkan/context.h"

namespace tilery::runtime::vulkan {

// It launches Pipelines. The buffers in `addresses` are of the type Buffer.
std::unique_ptr<Stream> new_batch_stream(Context& context, const AddressMap& addresses);

}  // namespace tilery::runtime::vulkan
