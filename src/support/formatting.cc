// Emits the out-of-line functions of fmt that the runtime calls, so that it needs no libfmt.so.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace tilery {

[[gnu::used]] static std::string (*const kKeepVformat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] static constexpr auto kKeepAssertFail = fmt::detail::assert_fail;

}  // namespace tilery
