#pragma once

namespace tilery {

// "0.1.0"
const char* version();

}  // namespace tilery
