#include "tune/partition/variant_times.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "support/lists.h"
#include "support/text.h"

namespace tilery::tune {
namespace {

std::string refusal_of(const std::function<void()>& ask) {
  try {
    ask();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

void VariantTimes::add(size_t i) {
  const driver::Candidate& candidate = candidates_[i];
  const auto index = static_cast<int64_t>(i);
  const std::string key = bench_.key_of(candidate, setup_);
  const std::string name = fmt::to_string(fmt::join(bench_.partitioner().report_on({index}).operators, "_"));
  if (!candidate.selected) {
    variants_[i] = {{{index}, {key, {}, name, RegionBench::job_for_region(index, {})}}};
    return;
  }
  std::vector<std::string> spellings;
  const std::string refusal = refusal_of([&] { spellings = bench_.partitioner().variants_of(candidate); });
  if (!refusal.empty()) variants_[i] = {{{index}, {}, refusal}};
  for (const std::string& spelling : spellings) {
    Implementation& variant = variants_[i].emplace_back(
        Implementation{{index, spelling}, {key, {}, name, RegionBench::job_for_region(index, spelling)}});
    variant.refusal = refusal_of([&] {
      variant.trial.how = {candidate.selected->backend.name, spelling,
                           fmt::format("{:016x}", bench_.partitioner().digest_of(variant.choice))};
    });
  }
}

Timing VariantTimes::timing_of(const Implementation& variant) const {
  return variant.refusal.empty() ? times_.timing_of(variant.trial) : Timing{{}, variant.refusal};
}

bool VariantTimes::takes_first_valid(size_t i) const {
  return candidates_[i].selected && candidates_[i].selected->backend.first_valid;
}

const Implementation* VariantTimes::best_of(size_t i) const {
  const Implementation* best = nullptr;
  for (const Implementation& variant : variants_[i]) {
    const std::optional<double> seconds = timing_of(variant).seconds;
    if (seconds && (!best || (!takes_first_valid(i) && seconds < timing_of(*best).seconds))) best = &variant;
  }
  return best;
}

// In waves, since a later variant may not be needed.
void VariantTimes::measure() {
  for (size_t wave = 0;; ++wave) {
    std::vector<Trial> trials;
    bool is_last = true;
    for (size_t i = 0; i < variants_.size(); ++i) {
      if (wave >= variants_[i].size() || (wave > 0 && takes_first_valid(i) && best_of(i))) continue;
      is_last = false;
      if (variants_[i][wave].refusal.empty()) trials.push_back(variants_[i][wave].trial);
    }
    if (is_last) return;
    times_.measure(trials);
  }
}

void VariantTimes::warn_of_failures(std::vector<std::string>& warnings) const {
  std::set<std::vector<std::string>> seen;
  for (size_t i = 0; i < variants_.size(); ++i) {
    for (const Implementation& variant : variants_[i]) {
      const driver::Candidate& candidate = candidates_[i];
      std::string failure = timing_of(variant).failure;
      if (failure.empty() || !candidate.selected ||
          !seen.insert(concatenated(variant.trial.how, {variant.trial.key, candidate.selected->backend.name}))
               .second)
        continue;
      const std::string place = place_of(*candidate.flow, candidate.area);
      if (!failure.starts_with(place.substr(0, place.find(',') + 1)))
        failure = fmt::format("{}: {}", place, failure);
      const std::string what =
          variant.choice.variant.empty() ? "that region" : "the variant " + in_quotes(variant.choice.variant);
      warnings.push_back(fmt::format("{}; it loses {}", trimmed(failure), what));
    }
  }
}

}  // namespace tilery::tune
