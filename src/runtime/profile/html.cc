#include "runtime/profile/report.h"

namespace tilery::runtime {
namespace {

constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kPlaceholder = "{{report}}";

}  // namespace

// The page draws itself from the report's JSON. With no '<' in that, no name can end its script element.
std::string to_html(const Report& report) {
  const size_t place = kPage.find(kPlaceholder);
  std::string page(kPage.substr(0, place));
  // It does not draw activities, which may be very many.
  for (const char c : to_json({report.calls, report.device_metrics, report.configuration})) {
    if (c == '<') {
      page += "\\u003c";
    } else {
      page += c;
    }
  }
  return page.append(kPage.substr(place + kPlaceholder.size()));
}

}  // namespace tilery::runtime
