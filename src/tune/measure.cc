#include "tune/measure.h"

#include <algorithm>
#include <cmath>

#include "runtime/profile/profiler.h"
#include "runtime/rpc/remote_model.h"
#include "runtime/seeded_inputs.h"
#include "target/complete.h"
#include "target/print.h"
#include "tune/child.h"
#include "tune/kernel_results.h"
#include "tune/local_runner.h"

namespace tilery::tune {
namespace {

using namespace runtime;

// A model's turn is this long, or a few runs. Short turns see the same disturbances.
constexpr double kSecondsPerTurn = 0.02;
constexpr int kFewestRuns = 3;
constexpr int kMostRuns = 500;
// The child's own limit gives a backtrace, so it comes first.
constexpr double kTimeForBacktrace = 3;
// Below the resolution of any clock.
constexpr double kShortestTime = 1e-9;

double median(std::vector<double> values) { return Timings(std::move(values), 1).median; }

// One turn of one model, in seconds.
struct Turn {
  double whole = 0;
  std::map<std::string, KernelTime> kernels;
  bool counts_cycles = false;  // then it may be a simulator's, which takes far longer than it says
};

Turn turn_of(const Report& report, bool counts_only_calls) {
  const auto seconds = [](const Metrics& row) {
    return std::max(row.at(column::kDuration).number() / 1e6, kShortestTime);
  };
  Turn turn;
  for (const auto& [device, metrics] : report.device_metrics)
    turn.whole = std::max(turn.whole, counts_only_calls ? kShortestTime : seconds(metrics));
  for (const Metrics& call : report.calls) {
    KernelTime& kernel = turn.kernels[std::get<std::string>(call.at(column::kKernel).value)];
    kernel.seconds += seconds(call);
    ++kernel.calls;
    turn.counts_cycles |= call.contains("cycle_count");
    if (counts_only_calls) turn.whole += seconds(call);
  }
  return turn;
}

// Ratios are taken within a round, so that a machine whose speed drifts does not change them.
VariantTime compare(const std::vector<Turn>& turns, const std::vector<Turn>& by_default) {
  const auto medians = [&](const std::function<double(const Turn&)>& seconds_in) {
    std::vector<double> ratios, seconds;
    for (size_t i = 0; i < turns.size(); ++i) {
      seconds.push_back(seconds_in(turns[i]));
      ratios.push_back(seconds.back() / seconds_in(by_default[i]));
    }
    return std::pair(median(ratios), median(seconds));
  };
  VariantTime time;
  std::tie(time.ratio, time.seconds) = medians([](const Turn& turn) { return turn.whole; });
  for (const auto& kernel : by_default.front().kernels) {
    const auto [ratio, seconds] = medians([&](const Turn& turn) {
      const auto found = turn.kernels.find(kernel.first);
      return found == turn.kernels.end() ? kShortestTime : found->second.seconds;
    });
    time.kernels.push_back({kernel.first, ratio, seconds, kernel.second.calls});
  }
  return time;
}

std::shared_ptr<rpc::Connection> connect(const Setup& setup, double timeout, const Poll& poll,
                                         bool uses_gpu = false) {
  rpc::ConnectOptions options = setup.connection;
  options.poll = poll;
  if (setup.remote) return std::make_shared<rpc::Connection>(*setup.remote, options);
  if (uses_gpu) return std::make_shared<rpc::Connection>(local_runner(timeout), options);
  const std::scoped_lock lock(fork_mutex());
  return std::make_shared<rpc::Connection>(rpc::Limits{.request = rpc::Seconds(timeout), .bytes = UINT64_MAX},
                                           options);
}

// Every job has a process of its own, so nothing that a candidate breaks outlives it.
class Measurement {
 public:
  Measurement(const Contest& contest, const Job& job, const Setup& setup, const Poll& poll)
      : contest_(contest), job_(job), setup_(setup), poll_(poll) {}

  Outcome run() {
    try {
      connection_ = connect(setup_, job_.timeout, poll_, contest_.uses_gpu);
      load(contest_.by_default);
      choose_inputs();
      const KernelResults expected(models_.front(), views_, within_timeout(), contest_.has_same_kernels);
      for (const File& artifact : contest_.others) {
        stage_ = stage::kLoad;
        load(std::make_shared<Artifact>(artifact));
        stage_ = stage::kRun;
        const auto difference =
            KernelResults(models_.back(), views_, within_timeout(), contest_.has_same_kernels)
                .difference_from(expected, contest_.tolerance);
        if (!difference) continue;
        Outcome outcome = failed(job_, stage::kValues, invalid_model("{}", difference->message));
        outcome.culprit = difference->kernel;
        return outcome;
      }
      return time();
    } catch (const Error& error) {
      return failed(job_, stage_, error);
    }
  }

 private:
  Poll within_timeout() const {
    return [this, deadline = wall_clock().now() + job_.timeout + (setup_.remote ? 0 : kTimeForBacktrace)] {
      if (poll_) poll_();
      if (wall_clock().now() > deadline)
        throw invalid_input("it took longer than {:g} s, and was stopped", job_.timeout);
    };
  }

  void load(std::shared_ptr<const Artifact> artifact) {
    models_.emplace_back(connection_, std::move(artifact), LoadOptions{.threads = setup_.threads}, poll_);
  }

  void choose_inputs() {
    const Runnable& model = models_.front();
    if (setup_.inputs.empty()) {
      inputs_ = accepted_seeded_inputs(
          model.signature(), setup_.sizes,
          [&](std::span<const TensorView> inputs) { model.run(inputs, within_timeout()); });
    } else {
      std::vector<std::string_view> names;
      for (const auto& input : setup_.inputs) names.push_back(input.first);
      for (const size_t i : model.match_inputs(names))
        inputs_.push_back(setup_.inputs.at(std::string(names[i])));
    }
    views_ = views_of(inputs_);
  }

  // The profiler's first run is not timed, and brings the caches to this model's state.
  Turn take_turn(size_t model, int runs) const {
    return turn_of(models_[model].profile(views_, {.warmup = 0, .runs = runs, .poll = within_timeout()}),
                   contest_.counts_only_calls);
  }

  Outcome time() const {
    const Turn first = take_turn(0, 1);
    const auto runs = static_cast<int>(
        std::clamp<double>(first.counts_cycles ? 0 : kSecondsPerTurn / first.whole, kFewestRuns, kMostRuns));
    std::vector<std::vector<Turn>> turns(models_.size());
    for (int64_t round = 0; round < job_.rounds; ++round) {
      for (size_t i = 0; i < models_.size(); ++i) {
        const size_t model = (i + round) % models_.size();
        turns[model].push_back(take_turn(model, runs));
      }
    }
    Outcome outcome{.id = job_.id, .by_default = compare(turns[0], turns[0])};
    for (size_t i = 1; i < turns.size(); ++i) outcome.variants.push_back(compare(turns[i], turns[0]));
    return outcome;
  }

  const Contest& contest_;
  const Job& job_;
  const Setup& setup_;
  const Poll& poll_;
  const char* stage_ = stage::kDevice;
  std::shared_ptr<rpc::Connection> connection_;
  std::deque<rpc::RemoteModel> models_;  // the default first
  std::vector<Tensor> inputs_;
  std::vector<TensorView> views_;
};

}  // namespace

void check_sizes(const Signature& signature, const Setup& setup) {
  if (!setup.inputs.empty()) return;
  for (const Dimension& dimension : signature.dimensions) {
    if (setup.sizes.contains(dimension.name)) continue;
    throw invalid_input(
        "the dimension '{0}' is symbolic: fix it with --dim {0}=N (`dims`), or give a size to measure at "
        "with "
        "--at {0}=N (`at`)",
        dimension.name);
  }
}

std::string target_of(const Setup& setup) {
  return setup.remote ? to_string(target::target_for(connect(setup, 0, {})->machine())) : "cpu";
}

Outcome measure(const Contest& contest, const Job& job, const Setup& setup, const Poll& poll) {
  Outcome outcome = Measurement(contest, job, setup, poll).run();
  outcome.device = setup.remote ? "remote" : "local";
  return outcome;
}

Outcome LocalMeasurer::next(const Poll& poll) {
  const Job job = std::move(jobs_.front());
  jobs_.pop_front();
  std::vector<File> artifacts;
  try {
    artifacts = bench_.build(job, poll);
  } catch (const Error& error) {
    return failed(job, stage::kBuild, error);
  }
  return bench_.measure(job, artifacts, setup_, poll);
}

}  // namespace tilery::tune
