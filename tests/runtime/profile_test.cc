#include "runtime/profile/profiler.h"

#include <mutex>
#include <set>
#include <thread>

#include "runtime/sample_artifact.h"

namespace tilery::runtime {
namespace {

using enum ErrorKind;
using testing::ElementsAre;
using testing::HasSubstr;

Report two_kernels() {
  const auto call = [](const char* name, const char* kernel, double time, double rate) {
    return Metrics{{"Name", Metric::text(name)},
                   {"Kernel", Metric::text(kernel)},
                   {"Count", Metric::count(1000)},
                   {"Duration (us)", Metric::duration(time)},
                   {"Rate", Metric::ratio(rate)}};
  };
  return {{call("é", "k0", 1.25, 1e9), call("b", "k1", 2, 0.5), call("c", "k0", 1.5, 4e9)},
          {{"cpu0", {{"Duration (us)", Metric::duration(5)}}}},
          {{"Executor", Metric::text("VM")}}};
}

TEST(Report, TheTableSumsCountsAndAveragesRatios) {
  EXPECT_EQ(to_table(two_kernels()),
            R"(Name   Duration (us)  Percent  Device  Count  Kernel   Rate  Argument Shapes
é; c            2.75                   2,000  k0      2.5 G
b               2.00                   1,000  k1        0.5
-----  -------------  -------  ------  -----  ------  -----  ---------------
Sum             4.75                   3,000
Total           5.00

Configuration
-------------
Executor: VM
)");
}

TEST(Report, TheTableCutsLongNamesBetweenCharacters) {
  std::string name;
  for (int i = 0; i < 65; ++i) name += "é";
  EXPECT_THAT(to_table({{{{"Name", Metric::text(name)}}}}), HasSubstr("\n" + name.substr(0, 122) + "...\n"));
}

TEST(Report, JsonKeepsEveryBit) {
  Report report = two_kernels();
  report.calls[0]["Odd"] = Metric::percent(0.1 + 0.2);
  report.calls[1]["Odd"] = Metric::percent(5e-324);
  report.calls[1]["Count"] = Metric::count(INT64_MAX);
  report.calls[2]["Count"] = Metric::count(INT64_MIN);
  report.calls[2]["Name"] = Metric::text(std::string("\"\\\0\xff", 4));
  EXPECT_EQ(parse_report(to_json(report)), report);
  EXPECT_EQ(parse_report(to_json({})), Report{});
}

TEST(Report, RefusesEveryPrefixOfItsJson) {
  const std::string json = to_json(two_kernels());
  for (size_t size = 0; size + 1 < json.size(); ++size)
    EXPECT_THAT([&] { parse_report(json.substr(0, size)); }, FailsWith(InvalidInput, "malformed"));
}

// Records what it is asked, and gives the number of the measurement.
struct Recorder : Collector {
  Metrics init(const CollectorContext& context) override {
    log += "init " + context.devices[0] + " ";
    context.on_each_thread([this] {
      const std::scoped_lock lock(mutex);
      threads.insert(std::this_thread::get_id());
    });
    return {{"Recorder", Metric::text("on")}};
  }
  bool start(const std::string&) override {
    log += '(';
    return ++starts != declined;
  }
  Metrics stop() override {
    log += ')';
    return {{name, Metric::count(starts)}};
  }
  void close() noexcept override { log += " close"; }

  std::mutex mutex;
  std::multiset<std::thread::id> threads;
  std::string log;
  std::string name = "Number";
  int starts = 0;
  int declined = 2;
};

class Profiler : public testing::Test {
 protected:
  std::vector<Metric> column_of(const Report& report, const char* name) {
    std::vector<Metric> metrics;
    for (const Metrics& call : report.calls)
      metrics.push_back(call.contains(name) ? call.at(name) : Metric::text("none"));
    return metrics;
  }

  Model model{SampleArtifact().open(), {.threads = 2}};
  SampleInputs inputs{7};
  Recorder recorder;
  ProfileOptions options{.collectors = {&recorder}};
};

TEST_F(Profiler, FollowsEachTensorToItsLastUse) {
  // x, y and their sum; y, the sum and the total; the total, the picks and the picked.
  EXPECT_THAT(
      column_of(profile(model, inputs.views), column::kLiveBytes),
      ElementsAre(Metric::count(28 + 28 + 28), Metric::count(28 + 28 + 28), Metric::count(28 + 16 + 8)));
}

TEST_F(Profiler, MeasuresEachCallAndThenTheWholeRun) {
  const Report report = profile(model, inputs.views, options);
  EXPECT_EQ(recorder.log, "init cpu0 ()(()() close");
  EXPECT_THAT(column_of(report, "Number"),
              ElementsAre(Metric::count(1), Metric::text("none"), Metric::count(3)));
  EXPECT_EQ(report.device_metrics.at("cpu0").at("Number"), Metric::count(4));
  EXPECT_EQ(report.configuration.at("Recorder"), Metric::text("on"));
}

TEST_F(Profiler, ACollectorReachesEachThreadOnce) {
  for (const int threads : {1, 2, 5}) {
    recorder.threads.clear();
    profile(Model(SampleArtifact().open(), {.threads = threads, .spin = false}), inputs.views, options);
    EXPECT_EQ(recorder.threads.size(), threads);
    EXPECT_EQ(std::set(recorder.threads.begin(), recorder.threads.end()).size(), threads);
    EXPECT_TRUE(recorder.threads.contains(std::this_thread::get_id()));
  }
}

TEST_F(Profiler, ClosesACollectorThatFails) {
  recorder.name = "Count";
  EXPECT_THAT([&] { profile(model, inputs.views, options); },
              FailsWith(InvalidInput, "'Count' has a name that is taken"));
  EXPECT_THAT(recorder.log, testing::EndsWith("close"));
}

TEST_F(Profiler, AKernelsFailureNamesItsNode) {
  inputs.picks[0] = 3;
  EXPECT_THAT([&] { profile(model, inputs.views); }, FailsWith(InvalidInput, "node 'lookup'"));
  EXPECT_THAT([&] { profile_function(model, "gather", inputs.views, {}); },
              FailsWith(InvalidInput, "node 'lookup'"));
}

TEST_F(Profiler, MeasuresOneCallOfAFunction) {
  EXPECT_EQ(profile_function(model, "add", inputs.views, options).at("Number"), Metric::count(1));
  EXPECT_EQ(recorder.log, "init cpu0 () close");
  EXPECT_THAT([&] { profile_function(model, "sub", inputs.views, {}); },
              FailsWith(InvalidInput, "'main', 'add', 'gather'"));
}

TEST_F(Profiler, RefusesWhatItCannotDo) {
  EXPECT_THAT([&] { profile(model, inputs.views, {.runs = 0}); }, FailsWith(InvalidInput, "runs"));
  EXPECT_THAT([&] { profile(model, inputs.views, {.warmup = -1}); }, FailsWith(InvalidInput, "warm-up"));
  EXPECT_THAT([&] { profile(model, inputs.views, {.roofline = true}); }, FailsWith(Unsupported, "peaks"));
}

TEST(Notes, MustFitThePlan) {
  const auto parsing = [](const std::function<void(CallNotes&)>& damage) {
    return [=] {
      SampleArtifact sample;
      damage(sample.notes.entries[0][0]);
      parse_notes(bytes_of(serialize(sample.notes)), sample.plan);
    };
  };
  const auto is_refused = FailsWith(InvalidModel, "malformed");
  EXPECT_NO_THROW(parsing([](CallNotes&) {})());
  EXPECT_THAT(parsing([](CallNotes& call) { call.arguments.pop_back(); }), is_refused);
  EXPECT_THAT(parsing([](CallNotes& call) { call.arguments[0].rank = 2; }), is_refused);
  EXPECT_THAT(parsing([](CallNotes& call) { call.arguments[0].dtype = 99; }), is_refused);
  EXPECT_THAT(parsing([](CallNotes& call) { call.sizes.parameters[0] = 99; }), is_refused);
  EXPECT_THAT(parsing([](CallNotes& call) { call.sizes.results[0] = -1; }), is_refused);
  EXPECT_THAT(parsing([](CallNotes& call) { call.bytes.register_count = INT64_MAX; }), is_refused);
  for (const Instruction& wrong : {Instruction{Opcode::Move, {0, 1}},
                                   {Opcode::Move, {0}},
                                   {Opcode::Jump, {2}},
                                   {Opcode::Reserve, {0, 0}}})
    EXPECT_THAT(parsing([&](CallNotes& call) { call.sizes.code = {wrong}; }), is_refused);
}

}  // namespace
}  // namespace tilery::runtime
