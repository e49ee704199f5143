#include "tune/partition/cover_search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace tilery::tune {
namespace {

using testing::ElementsAre;
using testing::Optional;
using testing::UnorderedElementsAre;

uint32_t mask_of(const Piece& piece) {
  uint32_t mask = 0;
  for (const int node : piece.nodes) mask |= 1U << node;
  return mask;
}

// Infinite unless the chosen pieces hold every node once.
double cost_of(std::span<const Piece> pieces, const std::vector<size_t>& chosen) {
  uint32_t all = 0, covered = 0;
  for (const Piece& piece : pieces) all |= mask_of(piece);
  double cost = 0;
  for (const size_t i : chosen) {
    cost += (covered & mask_of(pieces[i])) != 0 ? INFINITY : pieces[i].cost;
    covered |= mask_of(pieces[i]);
  }
  return covered == all ? cost : INFINITY;
}

double brute_force(std::span<const Piece> pieces) {
  double least = INFINITY;
  for (uint32_t subset = 0; subset < 1U << pieces.size(); ++subset) {
    std::vector<size_t> chosen;
    for (size_t i = 0; i < pieces.size(); ++i) {
      if ((subset >> i & 1U) != 0) chosen.push_back(i);
    }
    least = std::min(least, cost_of(pieces, chosen));
  }
  return least;
}

// Nodes need not be neighbours, and some numbers are in no piece.
std::vector<Piece> random_pieces(std::mt19937& random) {
  std::vector<Piece> pieces(random() % 14);
  const auto nodes = 1 + random() % 8;
  for (Piece& piece : pieces) {
    for (auto count = 1 + random() % 3; count > 0; --count)
      piece.nodes = graph::united(piece.nodes, {static_cast<int>(random() % nodes * 3)});
    piece.cost = random() % 10 == 0 ? INFINITY : static_cast<double>(random() % 20);
  }
  return pieces;
}

TEST(CoverSearch, EqualsBruteForce) {
  int with_cover = 0, without = 0;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const std::vector<Piece> pieces = random_pieces(random);
    const double least = brute_force(pieces);
    const auto found = cheapest_cover(pieces);
    ASSERT_EQ(found ? cost_of(pieces, *found) : INFINITY, least) << "seed " << seed;
    ASSERT_EQ(found.has_value(), std::isfinite(least)) << "seed " << seed;
    ++(found ? with_cover : without);

    double by_parts = 0;
    for (const std::vector<size_t>& positions : independent_parts(pieces)) {
      std::vector<Piece> part;
      for (const size_t i : positions) part.push_back(pieces[i]);
      const auto cover = cheapest_cover(part);
      by_parts += cover ? cost_of(part, *cover) : INFINITY;
    }
    ASSERT_EQ(by_parts, least) << "seed " << seed;
  }
  EXPECT_GT(with_cover, 400);
  EXPECT_GT(without, 100);
}

TEST(CoverSearch, PrefersTwoGoodPiecesToTheBestOne) {
  const std::vector<Piece> pieces{{{1, 2}, 1}, {{0}, 5}, {{3}, 5}, {{0, 1}, 4}, {{2, 3}, 4}};
  EXPECT_THAT(cheapest_cover(pieces), Optional(UnorderedElementsAre(3, 4)));
  EXPECT_EQ(cheapest_cover(pieces, /*most_states=*/2), std::nullopt);
}

TEST(CoverSearch, FindsIndependentParts) {
  const std::vector<Piece> pieces{{{0}, 1}, {{1, 5}, 1}, {{4}, 1}, {{0, 4}, 1}, {{5}, 1}};
  EXPECT_THAT(independent_parts(pieces), UnorderedElementsAre(ElementsAre(0, 2, 3), ElementsAre(1, 4)));
}

}  // namespace
}  // namespace tilery::tune
