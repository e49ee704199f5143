#include "tune/summary.h"

#include "support/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tilery::tune {

std::string progress_text(const Summary& summary) {
  return fmt::format("gain {:.1f}% ({:.1f}% in sight), {} trials", percent(summary.speedup),
                     percent(summary.in_sight), summary.trials);
}

std::string to_table(const Summary& summary) {
  size_t width = 6;
  for (const Summary::Kernel& kernel : summary.kernels) width = std::max(width, kernel.name.size());
  std::string text =
      fmt::format("{:{}}  {:>6}  {:>10}  {:>7}\n", "Kernel", width, "Time", "Candidates", "Gain");
  for (const Summary::Kernel& kernel : summary.kernels) {
    text += fmt::format("{:{}}  {:5.1f}%  {:10}  {:>7}\n", kernel.name, width, 100 * kernel.share,
                        kernel.candidates,
                        kernel.speedup == 1 ? "-" : fmt::format("{:.1f}%", percent(kernel.speedup)));
  }
  if (summary.target != "cpu") text += fmt::format("The records are for the target {}\n", summary.target);
  return text +
         fmt::format(
             "The model gains {:.1f}%: {:.4g} ms, from {:.4g} ms. {} trials and {} failures in {:.0f} s.\n",
             percent(summary.speedup), summary.default_ms / summary.speedup, summary.default_ms,
             summary.trials, summary.failures, summary.seconds);
}

std::string to_json(const Summary& summary) {
  using Json = nlohmann::ordered_json;
  Json kernels = Json::array();
  for (const Summary::Kernel& k : summary.kernels)
    kernels.push_back(
        {{"name", k.name}, {"share", k.share}, {"speedup", k.speedup}, {"candidates", k.candidates}});
  Json history = Json::array();
  for (const Summary::Moment& m : summary.history)
    history.push_back({{"seconds", m.seconds}, {"speedup", m.speedup}, {"in_sight", m.in_sight}});
  const Json json{{"version", 1},
                  {"target", summary.target},
                  {"learner", summary.learner},
                  {"seconds", summary.seconds},
                  {"default_ms", summary.default_ms},
                  {"speedup", summary.speedup},
                  {"trials", summary.trials},
                  {"failures", summary.failures},
                  {"resumed", summary.resumed},
                  {"kernels", kernels},
                  {"history", history}};
  return indented_text(json);
}

}  // namespace tilery::tune
