#include "passes/fewest_copies.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace tilery::passes {
namespace {

size_t count_copies(const Placing& placing) {
  size_t copies = 0;
  for (const std::vector<size_t>& kernels : placing.tensors) {
    std::set<int> devices;
    for (const size_t kernel : kernels) devices.insert(placing.devices[kernel]);
    copies += devices.size() - 1;
  }
  return copies;
}

size_t fewest_by_brute_force(Placing& placing, int devices, size_t kernel = 0) {
  if (kernel == placing.devices.size()) return count_copies(placing);
  if (!placing.is_free[kernel]) return fewest_by_brute_force(placing, devices, kernel + 1);
  size_t fewest = SIZE_MAX;
  for (int device = 0; device < devices; ++device) {
    placing.devices[kernel] = device;
    fewest = std::min(fewest, fewest_by_brute_force(placing, devices, kernel + 1));
  }
  return fewest;
}

Placing random_placing(unsigned seed, int devices) {
  std::mt19937 random(seed);
  Placing placing;
  const size_t kernels = 1 + random() % 10;
  for (size_t kernel = 0; kernel < kernels; ++kernel) {
    placing.is_free.push_back(random() % 2 == 0);
    placing.devices.push_back(placing.is_free.back() ? 0 : static_cast<int>(random() % devices));
    placing.tensors.push_back({kernel});
    for (size_t readers = random() % 4; readers > 0; --readers)
      placing.tensors.back().push_back(random() % kernels);
  }
  return placing;
}

// Returns by how many copies it misses the fewest.
size_t excess(unsigned seed, int devices) {
  const Placing start = random_placing(seed, devices);
  Placing found = start, tried = start;
  make_fewest_copies(found);
  for (size_t kernel = 0; kernel < start.devices.size(); ++kernel)
    EXPECT_TRUE(start.is_free[kernel] || found.devices[kernel] == start.devices[kernel]) << seed;
  EXPECT_TRUE(count_copies(found) < count_copies(start) || found.devices == start.devices) << seed;
  return count_copies(found) - fewest_by_brute_force(tried, devices);
}

TEST(FewestCopies, EqualBruteForceOnTwoDevices) {
  for (unsigned seed = 0; seed < 2000; ++seed) EXPECT_EQ(excess(seed, 2), 0) << seed;
}

TEST(FewestCopies, AreHardlyEverMissedOnThree) {
  size_t total = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) total += excess(seed, 3);
  EXPECT_LE(total, 10);
}

}  // namespace
}  // namespace tilery::passes
