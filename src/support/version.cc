#include "support/version.h"

namespace tilery {

const char* version() { return TILERY_VERSION; }

}  // namespace tilery
