// PAPI's CUDA events, against a simulated PAPI.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "runtime/profile/papi.h"
#include "simulator/open.h"
#include "support/error.h"

namespace tilery::runtime {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Pair;
using testing::ThrowsMessage;

const std::string kCycles = "cuda:::sm__cycles_active.sum";

class CudaEvents : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(dlopen(SIMULATED_PAPI, RTLD_NOW | RTLD_LOCAL)) << dlerror(); }
  void TearDown() override {
    unsetenv("SIMULATED_PAPI_WITHOUT_CUPTI");
    unsetenv("TILERY_PAPI_CUDA_METRICS");
  }

  Metrics count(PapiCollector& collector, const std::string& device, int launches) {
    EXPECT_TRUE(collector.start(device));
    controls.calls["cuLaunchKernel"] += launches;
    return collector.stop();
  }

  simulator::Controls& controls = simulator::open("libcuda.so.1");
  CollectorContext context{{"cpu0", "cuda0", "cuda1"}, [](const auto& job) { job(); }};
};

TEST_F(CudaEvents, EachDeviceIsCountedInItsOwnContext) {
  PapiCollector collector({kCycles});
  collector.init(context);
  EXPECT_FALSE(collector.start("cpu0"));
  EXPECT_THAT(count(collector, "cuda1", 3), ElementsAre(Pair(kCycles, Metric::count(3))));
  EXPECT_THAT(count(collector, "cuda1", 2), ElementsAre(Pair(kCycles, Metric::count(2))));
  EXPECT_THAT(count(collector, "cuda0", 7), ElementsAre(Pair(kCycles, Metric::count(7))));
  collector.close();
}

TEST_F(CudaEvents, TheDefaultsCoverBothKindsOfDevice) {
  PapiCollector collector;
  EXPECT_TRUE(collector.init(context).empty());
  EXPECT_THAT(count(collector, "cuda0", 1), ElementsAre(Key(kCycles)));
  EXPECT_THAT(count(collector, "cpu0", 1), Contains(Key("perf::CYCLES")));
  collector.close();
}

TEST_F(CudaEvents, AnUnknownOneIsRefused) {
  setenv("TILERY_PAPI_CUDA_METRICS", "cuda:::nonsense", 1);
  EXPECT_THAT([] { PapiCollector(); }, ThrowsMessage<Error>(HasSubstr("no event 'cuda:::nonsense'")));
}

TEST_F(CudaEvents, ADisabledComponentIsExplained) {
  setenv("SIMULATED_PAPI_WITHOUT_CUPTI", "1", 1);
  EXPECT_THAT([] { PapiCollector({kCycles}); }, ThrowsMessage<Error>(HasSubstr("is disabled: no CUPTI")));
  EXPECT_THAT(PapiCollector({kCycles, "perf::CYCLES"}).warning(), HasSubstr("cannot count " + kCycles));
  PapiCollector collector;
  EXPECT_THAT(collector.init(context), ElementsAre(Key("CUDA counters")));
  EXPECT_FALSE(collector.start("cuda0"));
  collector.close();
}

}  // namespace
}  // namespace tilery::runtime
