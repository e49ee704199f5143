#pragma once

#include <cstdint>

#include "support/bytes.h"

namespace tilery {

// ZIP's checksum, here so that the runtime needs no zlib. `previous` is that of the bytes before these.
uint32_t crc32_of(Bytes bytes, uint32_t previous = 0);

}  // namespace tilery
