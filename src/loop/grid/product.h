// Sums of products, seen as the matrix products that a GPU's blocks compute.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loop/ir.h"

namespace tilery::loop {

// Each list of axes counts as one, in row-major order. Axes of size 1 are left out.
struct Product {
  std::vector<Axis> batch;
  std::vector<Axis> rows;     // that only `left` uses
  std::vector<Axis> columns;  // that only `right` uses
  std::vector<Axis> depth;
  Expr left;
  Expr right;
};

// The columns get the last axis if they can. There is none unless the block is a sum of products.
std::optional<Product> product_of(const Block& block);

// The factor before its conversion from a 16-bit float, or else the factor itself.
Expr before_widening(const Expr& factor);
// What tensor cores would multiply it in; nothing if they cannot.
std::optional<DType> tensor_core_type(const Product& product);

// A reduction along a row of scores.
struct RowStatistic {
  Expr load;  // by which it is read
  Combiner combiner;
  Expr term;
};

// All that one tile computes, in terms of the axes of its product.
struct Tile {
  Product product;
  // If the left factor is recomputed: the product that it reads by `score`, whose columns are the depth.
  std::optional<Product> scores;
  Expr score;
  std::vector<RowStatistic> statistics;  // each may read those before it
};

// The arguments are those of step::Cooperate. These two throw InvalidInput, with the reason.
Tile describe_tile(const Function& function, const std::string& block, std::span<const std::string> with);
void check_tile(const TileShape& shape, const Tile& tile);

// The map that alone reads a block, element for element, if it has not been scheduled.
std::optional<Block> epilogue_of(const Function& function, const Block& block);

}  // namespace tilery::loop
