#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/summary.h"

namespace tilery::tune {
namespace {

// Round numbers that cover a range.
struct Scale {
  Scale(double least, double most) {
    const double rough = (most - least) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first = static_cast<int>(std::floor(least / step));
    last = static_cast<int>(std::ceil(most / step));
  }

  // From 0 to 1.
  double place(double value) const { return (value / step - first) / (last - first); }

  double step;
  int first;
  int last;
};

}  // namespace

std::string to_svg(const Summary& summary) {
  double least = 0;
  double most = 1;
  for (const Summary::Moment& moment : summary.history) {
    least = std::min({least, percent(moment.speedup), percent(moment.in_sight)});
    most = std::max({most, percent(moment.speedup), percent(moment.in_sight)});
  }
  const Scale times(0, std::max(summary.seconds, 1.0));
  const Scale gains(least, most);
  const auto x = [&](double seconds) { return 60 + 560 * times.place(seconds); };
  const auto y = [&](double gain) { return 320 - 270 * gains.place(gain); };

  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="650" height="370" font-family="sans-serif" font-size="12">
<rect width="650" height="370" fill="white"/>
<text x="60" y="28" font-size="15">Gain from tuning</text>
<text x="330" y="28" fill="#1f5fbf">&#9473; confirmed in the model</text>
<text x="500" y="28" fill="#b36b00">&#9476; best candidates</text>
<text x="340" y="360" text-anchor="middle">seconds</text>
)";
  for (int i = gains.first; i <= gains.last; ++i) {
    svg += fmt::format(
        R"(<path d="M60 {0:.1f}H620" stroke="#ddd"/><text x="54" y="{0:.1f}" dy="4" text-anchor="end">{1:g}%</text>)"
        "\n",
        y(i * gains.step), i * gains.step);
  }
  for (int i = times.first; i <= times.last; ++i)
    svg += fmt::format(R"(<text x="{:.1f}" y="338" text-anchor="middle">{:g}</text>)"
                       "\n",
                       x(i * times.step), i * times.step);
  const auto line = [&](double Summary::Moment::* series, std::string_view style) {
    std::string path = fmt::format("M{:.1f} {:.1f}", x(0), y(0));
    for (const Summary::Moment& moment : summary.history)
      path += fmt::format("H{:.1f}V{:.1f}", x(moment.seconds), y(percent(moment.*series)));
    return fmt::format(R"(<path d="{}" fill="none" stroke-width="2" {}/>)"
                       "\n",
                       path, style);
  };
  return svg + line(&Summary::Moment::in_sight, R"(stroke="#b36b00" stroke-dasharray="4 3")") +
         line(&Summary::Moment::speedup, R"(stroke="#1f5fbf")") + "</svg>\n";
}

}  // namespace tilery::tune
