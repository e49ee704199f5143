// The search, on a machine that is only imagined, so that every time is known.
#include "tune/tuner.h"

#include <gmock/gmock.h>

#include <cmath>

#include "common/functions.h"
#include "ops/matmul.h"
#include "records/database.h"
#include "support/duration.h"
#include "support/temporary_folder.h"
#include "tune/kernel_search.h"

namespace tilery::tune {
namespace {

using testing::HasSubstr;

// Three products of different shapes, and so three kernels.
graph::Graph three_kernels(const onnx::ImportOptions&) {
  graph::Graph graph;
  graph::Builder g(graph);
  for (const int size : {40, 50, 60}) {
    const graph::Value x = g.input(fmt::format("x{}", size), {DType::Float32, {size, size}});
    g.output(fmt::format("y{}", size), ops::matmul(g, x, x));
  }
  return graph;
}

const Workbench& bench() {
  static const Workbench workbench(three_kernels, {});
  return workbench;
}

class Imagined final : public Measurer {
 public:
  size_t capacity() override { return 1; }
  void submit(const Job& job) override { jobs.push_back(job); }
  void cancel() override {}

  Outcome next(const Poll&) override {
    const Job& job = jobs.back();
    if (const std::optional<Outcome> failure = fail(job)) return *failure;
    Outcome outcome{job.id, "imagined", time_of({})};
    for (const auto& variant : job.variants) outcome.variants.push_back(time_of(variant));
    return outcome;
  }

  std::vector<Job> jobs;
  std::array<double, 3> seconds{1, 1, 1};
  double ratio = 0.5;         // of every candidate
  double cost_elsewhere = 0;  // that each adds to the rest of the model
  std::function<std::optional<Outcome>(const Job&)> fail = [](const Job&) { return std::nullopt; };

 private:
  VariantTime time_of(const std::vector<Assignment>& variant) const {
    VariantTime time{.seconds = cost_elsewhere * static_cast<double>(variant.size())};
    for (size_t i = 0; i < seconds.size(); ++i) {
      const std::string& name = bench().kernels()[i].reference.name;
      const double own = std::ranges::count(variant, name, &Assignment::kernel) > 0 ? ratio : 1;
      time.seconds += time.kernels.emplace_back(KernelTime{name, own, own * seconds[i], 1}).seconds;
    }
    time.ratio = time.seconds / (seconds[0] + seconds[1] + seconds[2]);
    return time;
  }
};

class Search : public testing::Test {
 protected:
  Summary run(int64_t trials) {
    options_.trials = trials;
    options_.on_message = [&](std::string_view message) { messages_.append(message).append("\n"); };
    return tune(bench(), machine_, options_);
  }

  std::vector<records::Record> stored(size_t kernel, records::Record::Kind kind) const {
    const records::Database database(options_.db);
    std::vector<records::Record> found;
    std::ranges::copy_if(database.about(records::kernel_key(bench().kernels()[kernel].reference), target_),
                         std::back_inserter(found),
                         [&](const records::Record& record) { return record.kind == kind; });
    return found;
  }

  int winners() const {
    const records::Database database(options_.db);
    return static_cast<int>(std::ranges::count_if(bench().kernels(), [&](const driver::Kernel& kernel) {
      return database.winner(records::kernel_key(kernel.reference), target_) != nullptr;
    }));
  }

  TemporaryFolder folder_;
  SearchOptions options_{folder_.path() / "db.jsonl"};
  std::string target_ = records::target_key(bench().systems().front().host);
  Imagined machine_;
  std::string messages_;
};

TEST_F(Search, KeepsWinnersThatMakeTheModelFaster) {
  EXPECT_DOUBLE_EQ(run(3).speedup, 2);
  EXPECT_EQ(winners(), 3);
}

TEST_F(Search, KeepsNoneThatMakeTheModelSlowerThoughTheirKernelsGain) {
  machine_.cost_elsewhere = 0.6;
  const Summary summary = run(3);
  EXPECT_GT(summary.in_sight, 1.3);
  EXPECT_EQ(summary.speedup, 1);
  EXPECT_EQ(winners(), 0);
}

TEST_F(Search, WithdrawsWinnersThatHaveBecomeSlow) {
  run(1);
  machine_.ratio = 1000;
  EXPECT_EQ(run(1).speedup, 1);
  EXPECT_EQ(winners(), 0);
}

TEST_F(Search, WithdrawsWinnersWithWhichTheModelProvesSlower) {
  run(1);
  machine_.ratio = 0.2;
  machine_.cost_elsewhere = 0.9;
  EXPECT_EQ(run(3).speedup, 1);
  EXPECT_EQ(winners(), 0);
}

TEST_F(Search, TriesTheKernelsThatMatterMoreOften) {
  machine_.seconds = {100, 100, 1};
  run(10);
  const auto has = [](size_t kernel) {
    return [=](const Job& job) {
      return std::ranges::count(job.variants.at(0), bench().kernels()[kernel].reference.name,
                                &Assignment::kernel) > 0;
    };
  };
  const auto first = std::span(machine_.jobs).subspan(1, 10);
  EXPECT_EQ(std::ranges::count_if(first, has(0)), 10);
  EXPECT_LE(std::ranges::count_if(first, has(2)), 2);
}

TEST_F(Search, ResumesWithoutTryingAnythingTwice) {
  machine_.ratio = 1.1;
  run(3);
  EXPECT_EQ(run(7).resumed, 9);
  std::set<std::vector<std::string>> schedules;
  for (const records::Record& trial : stored(0, records::Record::Kind::Trial))
    EXPECT_TRUE(schedules.insert(trial.schedule).second);
  EXPECT_EQ(schedules.size(), 7);
}

TEST_F(Search, FindsTheOneCandidateThatBreaksABuild) {
  std::vector<std::string> broken;
  machine_.fail = [&](const Job& job) -> std::optional<Outcome> {
    if (job.variants.empty()) return std::nullopt;
    if (broken.empty()) broken = job.variants[0].at(1).steps;
    const auto is_broken = [&](const Assignment& a) {
      return a.kernel == bench().kernels()[1].reference.name && a.steps == broken;
    };
    if (std::ranges::none_of(job.variants[0], is_broken)) return std::nullopt;
    return failed(job, stage::kBuild, internal_error("no such register"));
  };
  options_.first_valid = true;
  const Summary summary = run(100);
  EXPECT_EQ(summary.failures, 1);
  const records::Record failure = stored(1, records::Record::Kind::Failure).at(0);
  EXPECT_EQ(failure.schedule, broken);
  EXPECT_EQ(failure.failure.stage, "build");
  EXPECT_THAT(failure.failure.backtrace, HasSubstr("tune_test"));
  EXPECT_THAT(messages_, HasSubstr("no such register"));
  for (const Summary::Kernel& kernel : summary.kernels)
    EXPECT_EQ(kernel.candidates, kernel.name == failure.name ? 2 : 1);
}

TEST_F(Search, BlamesNoCandidateForADeviceAndGivesUpOnADeadOne) {
  int64_t last_to_fail = 3;
  machine_.fail = [&](const Job& job) {
    return job.id >= 2 && job.id <= last_to_fail
               ? std::optional(failed(job, stage::kDevice, invalid_input("unplugged")))
               : std::nullopt;
  };
  EXPECT_EQ(run(4).failures, 0);
  EXPECT_THAT(messages_, HasSubstr("tried again: unplugged"));
  last_to_fail = INT64_MAX;
  EXPECT_THROW(run(8), Error);
  EXPECT_EQ(winners(), 3);
}

TEST(Workbench, ReportsABuildThatFails) {
  const Assignment illegal{bench().kernels()[0].reference.name, {"parallel matmul.k0"}};
  EXPECT_THAT([&] { bench().build_variant({illegal}, {}); },
              testing::ThrowsMessage<Error>(HasSubstr("reduces over it")));
}

// Three decisions of twelve options each. The rules rank them in order, but the best are the seventh.
double best_found(const std::optional<Learner>& learner, uint64_t seed) {
  const Rules rules = [](const loop::Chooser& choose) {
    loop::Schedule schedule(test::dense(64, 64, 64));
    std::vector<loop::Option> options;
    for (int i = 1; i <= 12; ++i) options.push_back({{i}, 1 + 0.01 * i});
    for (const char* name : {"product.i0", "product.i1", "product.k0"})
      schedule.split(name, options[choose(name, options)].values[0]);
    return schedule;
  };
  KernelSearch search(rules, learner, seed);
  for (int trial = 0; trial < 40; ++trial) {
    Candidate& candidate = *search.propose();
    double distance = 0;
    for (const auto& [name, values] : candidate.choices)
      distance += std::abs(std::log(static_cast<double>(values[0]) / 7));
    candidate.ratios.push_back(std::exp(0.1 * (distance - 3 * std::log(7))));
  }
  return search.best().ratios.at(0);
}

TEST(KernelSearch, LearnsWhatTheRulesDoNotKnow) {
  const auto mean = [](const std::optional<Learner>& learner) {
    double sum = 0;
    for (uint64_t seed = 0; seed < 8; ++seed) sum += best_found(learner, seed);
    return sum / 8;
  };
  const Learner deaf{"deaf", [](const Features&, const std::vector<float>&, const Features& asked) {
                       return std::vector<float>(asked.size());
                     }};
  for (const Learner& learner : {additive_model(), best_learner()}) {
    EXPECT_LT(mean(learner), mean(deaf)) << learner.name;
    EXPECT_LT(mean(learner), mean(std::nullopt)) << learner.name;
  }
}

TEST(Durations, AreSecondsMinutesOrHours) {
  EXPECT_EQ(parse_duration("90"), 90);
  EXPECT_EQ(parse_duration(" 10m"), 600);
  EXPECT_EQ(parse_duration("1.5h"), 5400);
  for (const char* bad : {"", "m", "-1s", "0", "nan", "inf", "10 days", "1m30s"})
    EXPECT_THROW(parse_duration(bad), Error) << bad;
}

}  // namespace
}  // namespace tilery::tune
