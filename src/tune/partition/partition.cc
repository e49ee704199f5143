#include "tune/partition/partition.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "backend/external/merging.h"
#include "runtime/gpu/gpu.h"
#include "runtime/placement.h"
#include "support/digest.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/kind.h"
#include "target/parse.h"
#include "tune/measure.h"
#include "tune/partition/cover_search.h"
#include "tune/partition/variant_times.h"

namespace tilery::tune {
namespace {

using driver::Choice;
using driver::Cover;
using driver::PartitionOptions;
using driver::RegionReport;
using Mode = PartitionOptions::Mode;

// Of a copy between devices.
constexpr double kSecondsPerCopy = 10e-6;
constexpr double kBytesPerSecond = 10e9;
// What another region must gain over a default one, so that noise alone changes nothing.
constexpr double kHandicap = 1.03;

// Of the measurements that a change rests on.
constexpr size_t kRepeats = 3;

using Positions = std::vector<size_t>;

class CoverChooser {
 public:
  CoverChooser(const RegionBench& bench, Measurer* measurer, const Setup& setup,
               const driver::Progress& progress)
      : bench_(bench),
        partitioner_(bench.partitioner()),
        candidates_(partitioner_.candidates()),
        setup_(setup),
        times_(bench, measurer, progress),
        variants_(bench, setup, times_),
        result_(bench.options().partition) {
    result_.warnings = partitioner_.warnings();
    result_.report.emplace();
  }

  PartitionOptions run() && {
    if (result_.mode == Mode::Measured) {
      choose_regions();
    } else {
      choose_variants();
    }
    result_.report->measurements = times_.measurements();
    return std::move(result_);
  }

 private:
  void choose_variants() {
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (partitioner_.variants_of(candidates_[i]).size() > 1) variants_.add(i);
    }
    try {
      variants_.measure();
    } catch (const Error& error) {
      if (setup_.remote) throw;
      result_.warnings.push_back(fmt::format("{}; back ends use their default variants", error.what()));
    }
    variants_.warn_of_failures(result_.warnings);
    Cover& cover = result_.cover.emplace();
    for (size_t i = 0; i < candidates_.size(); ++i) {
      const Implementation* best = variants_.best_of(i);
      const auto is_untried = [&](const Implementation& variant) {
        return variants_.timing_of(variant).failure.empty();
      };
      const auto untried = std::ranges::find_if(variants_.of(i), is_untried);
      if (!best && untried != variants_.of(i).end()) best = &*untried;
      if (!best && !variants_.of(i).empty()) continue;
      cover.push_back(
          best ? best->choice
               : Choice{static_cast<int64_t>(i), partitioner_.variants_of(candidates_[i]).front()});
      report(cover.back(), {i});
    }
  }

  double charge_for(const driver::Candidate& candidate) const {
    if (!candidate.selected ||
        are_one_device(candidate.selected->device, bench_.systems().front().listed.front()))
      return 0;
    double seconds = 0;
    for (const int64_t bytes : bench_.border_bytes(candidate, setup_))
      seconds += kSecondsPerCopy + static_cast<double>(bytes) / kBytesPerSecond;
    return seconds;
  }

  // A reshape alone needs no kernel.
  bool is_free(const driver::Candidate& candidate) const {
    return !candidate.selected && candidate.nodes().size() == 1 &&
           candidate.flow->node(candidate.nodes()[0]).op.structure() == graph::Structure::Reshape;
  }

  double cost_of(size_t i) const {
    const driver::Candidate& candidate = candidates_[i];
    if (is_free(candidate)) return 0;
    const Implementation* best = variants_.best_of(i);
    return best ? (*variants_.timing_of(*best).seconds + charge_for(candidate)) *
                      (candidate.is_default ? 1 : kHandicap)
                : INFINITY;
  }

  std::vector<Piece> pieces_of(const Positions& positions) const {
    std::vector<Piece> pieces;
    for (const size_t i : positions) pieces.push_back({candidates_[i].nodes(), cost_of(i)});
    return pieces;
  }

  // Of the candidates, which compete only within one.
  std::vector<Positions> find_parts() const {
    std::vector<Positions> parts;
    for (size_t first = 0; first < candidates_.size();) {
      Positions in_graph;
      for (size_t i = first; i < candidates_.size() && candidates_[i].flow == candidates_[first].flow; ++i)
        in_graph.push_back(i);
      for (Positions& part : independent_parts(pieces_of(in_graph))) {
        for (size_t& i : part) i += first;
        parts.push_back(std::move(part));
      }
      first += in_graph.size();
    }
    return parts;
  }

  Choice choice_of(size_t i) const {
    const Implementation* best = variants_.best_of(i);
    return best ? best->choice : Choice{static_cast<int64_t>(i)};
  }

  void add_native(const Positions& part, Cover& cover) const {
    for (const size_t i : part) {
      if (candidates_[i].is_default) cover.push_back(choice_of(i));
    }
  }

  void add_cheapest(const Positions& part, Cover& cover) const {
    const std::optional<Positions> found = cheapest_cover(pieces_of(part));
    if (!found) return add_native(part, cover);
    for (const size_t i : *found) cover.push_back(choice_of(part[i]));
  }

  void add_external(Positions part, Cover& cover) const {
    std::erase_if(part, [&](size_t i) { return !candidates_[i].selected || !variants_.best_of(i); });
    std::vector<graph::NodeSet> areas;
    for (const size_t i : part) areas.push_back(candidates_[i].nodes());
    for (const size_t i : external::first_come(areas)) cover.push_back(choice_of(part[i]));
  }

  // Measures again where the cheapest cover is not the default one. Returns whether that was needed.
  bool confirm_changes(const std::vector<Positions>& parts) {
    std::vector<Trial> trials;
    for (const Positions& part : parts) {
      Cover native, cheapest;
      add_native(part, native);
      add_cheapest(part, cheapest);
      if (std::ranges::is_permutation(native, cheapest)) continue;
      for (const Choice& choice : concatenated(native, cheapest)) {
        if (const Implementation* best = variants_.best_of(choice.candidate))
          trials.emplace_back(best->trial).repeats = kRepeats;
      }
    }
    const int64_t before = times_.measurements();
    times_.measure(trials);
    return times_.measurements() > before;
  }

  void choose_regions() {
    const std::vector<Positions> parts = find_parts();
    for (const Positions& part : parts) {
      for (const size_t i : part) {
        if (part.size() > 1 && !is_free(candidates_[i])) variants_.add(i);
      }
    }
    variants_.measure();
    while (confirm_changes(parts)) {
    }
    variants_.warn_of_failures(result_.warnings);

    Cover native, cheapest, external;
    for (const Positions& part : parts) {
      add_native(part, native);
      add_cheapest(part, cheapest);
      add_external(part, external);
    }
    for (Cover* cover : {&native, &cheapest, &external}) std::ranges::sort(*cover, {}, &Choice::candidate);
    result_.cover =
        fastest_model({{"cheapest", cheapest == native ? Cover() : cheapest}, {"external", external}});
    report_in_order(result_.cover->empty() ? native : *result_.cover, parts);
  }

  void report_in_order(Cover cover, const std::vector<Positions>& parts) {
    std::vector<const Positions*> part_of(candidates_.size());
    std::map<const graph::Dataflow*, size_t> graphs;
    for (const Positions& part : parts) {
      for (const size_t i : part) part_of[i] = &part;
      graphs.emplace(candidates_[part[0]].flow, graphs.size());
    }
    std::ranges::sort(cover, {}, [&](const Choice& choice) {
      const driver::Candidate& candidate = candidates_[choice.candidate];
      return std::pair(graphs[candidate.flow], candidate.nodes().back());
    });
    for (const Choice& choice : cover) report(choice, *part_of[choice.candidate]);
  }

  // Regions that were timed alone miss what they do to each other's caches, so whole models have the last
  // word.
  Cover fastest_model(const std::vector<std::pair<std::string, Cover>>& covers) {
    std::string model = fmt::format("{}", bench_.sizes_in(setup_));
    for (size_t i = 0; i < candidates_.size(); ++i)
      model += variants_.of(i).empty() ? "-" : variants_.of(i).front().trial.key;
    const std::string key = fmt::format("model {:016x}", digest(model));
    std::vector<Trial> trials{{key, {}, "native"}};
    std::vector<Cover> tried{{}};
    for (const auto& [name, cover] : covers) {
      if (has(tried, cover)) continue;
      std::string text;
      for (const Choice& choice : tried.emplace_back(cover)) {
        const Implementation* best = variants_.best_of(choice.candidate);
        text += fmt::format("{}{}", choice.candidate, best ? best->trial.how : std::vector<std::string>());
      }
      trials.push_back(
          {key, {name, fmt::format("{:016x}", digest(text))}, name, RegionBench::job_for_model(cover)});
    }
    if (trials.size() > 1) times_.measure(trials);

    size_t fastest = 0;
    std::vector<driver::CoverReport>& reports = result_.report->covers;
    for (const Trial& trial : trials) {
      const auto [seconds, failure] = times_.timing_of(trial);
      reports.push_back({trial.name, seconds, failure});
      if (seconds && seconds < reports[fastest].seconds) fastest = reports.size() - 1;
      if (!failure.empty())
        result_.warnings.push_back(fmt::format("the partition '{}' is not used: {}", trial.name, failure));
    }
    reports[fastest].is_chosen = true;
    return tried[fastest];
  }

  RegionReport with_timing(const Choice& choice) const {
    RegionReport report = partitioner_.report_on(choice);
    report.charge = charge_for(candidates_[choice.candidate]);
    for (const Implementation& variant : variants_.of(choice.candidate)) {
      if (variant.choice != choice) continue;
      const Timing timing = variants_.timing_of(variant);
      report.seconds = timing.seconds;
      report.failure = timing.failure;
    }
    return report;
  }

  void report(const Choice& choice, const Positions& rivals) {
    RegionReport& region = result_.report->regions.emplace_back(with_timing(choice));
    for (const size_t i : rivals) {
      if (!graph::overlap(candidates_[i].nodes(), candidates_[choice.candidate].nodes())) continue;
      for (const Implementation& variant : variants_.of(i)) {
        if (variant.choice != choice) region.alternatives.push_back(with_timing(variant.choice));
      }
    }
  }

  const RegionBench& bench_;
  driver::Partitioner& partitioner_;
  const std::vector<driver::Candidate>& candidates_;
  const Setup& setup_;
  Timekeeper times_;
  VariantTimes variants_;
  PartitionOptions result_;
};

bool has_gpus(const target::System& system) {
  try {
    return std::ranges::none_of(system.gpus,
                                [](const auto& gpu) { return runtime::gpus_of_kind(gpu.kind).empty(); });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool needs_measurement(const driver::CompileOptions& options) {
  if (options.partition.mode == Mode::Measured) return true;
  if (std::ranges::any_of(options.partition.backends,
                          [](const auto& own) { return own.variants != nullptr; }))
    return true;
  // Only the built-in ones for GPUs have variants. Other targets may be for no machine that runs artifacts.
  const auto may_have_gpus = [](const std::string& spelling) {
    const target::Target whole = target::parse_variants(spelling).front();
    return is_gpu(whole) || whole.kind->name == "composite";
  };
  if (std::ranges::none_of(options.targets, may_have_gpus)) return false;
  const auto has_variants = [](const external::Selected& selected) {
    return selected.backend.variants != nullptr;
  };
  return std::ranges::any_of(
      external::select_backends(options.targets, target::systems_of(options.targets).front(),
                                options.partition.backends),
      has_variants);
}

PartitionOptions choose_partition(const RegionBench& bench, Measurer* measurer, const Setup& setup,
                                  const driver::Progress& progress) {
  return CoverChooser(bench, measurer, setup, progress).run();
}

PartitionOptions choose_partition(const driver::ModelSource& source, const driver::CompileOptions& options,
                                  const Setup& setup) {
  if (!needs_measurement(options)) return options.partition;
  const RegionBench bench(source, options);
  LocalMeasurer measurer(bench, setup);
  const bool can_measure =
      options.partition.mode == Mode::Measured || setup.remote || has_gpus(bench.systems().front());
  return choose_partition(bench, can_measure ? &measurer : nullptr, setup, options.progress);
}

}  // namespace tilery::tune
