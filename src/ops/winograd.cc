#include "ops/winograd.h"

#include <algorithm>
#include <array>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/computation.h"
#include "ops/conv.h"
#include "ops/cook_toom.h"
#include "ops/formula.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::ops {
namespace {

using ScaledTerm = std::pair<double, Expr>;

// Terms without a factor come first, so that the others are multiply-adds.
Expr sum_of(std::vector<ScaledTerm> terms) {
  std::erase_if(terms, [](const ScaledTerm& term) { return term.first == 0; });
  std::ranges::stable_partition(terms, [](const ScaledTerm& term) { return term.first == 1; });
  Expr sum;
  for (const auto& [factor, x] : terms) {
    const Expr scale = like(x, factor);
    if (!sum.defined()) {
      sum = factor == 1 ? x : scale * x;
    } else {
      sum = factor == 1 ? sum + x : factor == -1 ? sum - x : mul_add(scale, x, sum);
    }
  }
  return sum;
}

// The rows of p and -p have the same even part, and opposite odd parts.
Expr transform_inputs(const std::vector<double>& row, const std::vector<Expr>& x) {
  std::array<std::vector<ScaledTerm>, 2> parts;
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i] != 0) parts.at(i % 2).emplace_back(row[i], x[i]);
  }
  auto& [even, odd] = parts;
  if (even.empty() || odd.empty()) return sum_of(even.empty() ? odd : even);
  const double scale = odd.back().first;
  for (ScaledTerm& term : odd) term.first /= scale;
  return sum_of({{1, sum_of(even)}, {scale, sum_of(odd)}});
}

// Every row takes the sum or the difference of the products at p and -p.
Expr transform_products(const std::vector<double>& row, const std::vector<Expr>& x) {
  std::vector<ScaledTerm> terms{{row[0], x[0]}};
  size_t i = 1;
  for (; i + 1 < row.size(); i += 2)
    terms.emplace_back(row[i], row[i] == row[i + 1] ? x[i] + x[i + 1] : x[i] - x[i + 1]);
  if (i < row.size()) terms.emplace_back(row[i], x[i]);
  return sum_of(terms);
}

// Between the transforms a buffer is [batch, tile, position along each axis..., channels].
constexpr size_t kFirstPosition = 2;

// Multiplies by `matrix` along one axis.
Buffer transformed(loop::Builder& b, std::string_view name, Shape shape, size_t axis, const Matrix& matrix,
                   decltype(transform_inputs)* formula, const loop::Builder::Element& source) {
  shape[axis] = std::ssize(matrix);
  return b.compute(name, shape, [&](const Indices& at) {
    std::vector<Expr> column;
    for (Indices from = at; column.size() < matrix[0].size();) {
      from[axis] = std::ssize(column);
      column.push_back(source(from));
    }
    Expr value = formula(matrix.back(), column);
    for (size_t row = matrix.size() - 1; row-- > 0;)
      value = if_then_else(equal(at[axis], row), formula(matrix[row], column), value);
    return value;
  });
}

Shape points_of(const WinogradConv& conv) {
  Shape points;
  for (size_t i = 0; i < conv.tile.size(); ++i)
    points.emplace_back(conv.tile[i] + conv.window.slides[i].size - 1);
  return points;
}

// The window that slides from tile to tile, padded so that the last tile is whole.
Window tile_window(const WinogradConv& conv) {
  Window tiles = conv.window;
  for (size_t i = 0; i < conv.tile.size(); ++i) {
    Slide& slide = tiles.slides[i];
    slide = {slide.size + conv.tile[i] - 1, conv.tile[i], 1, slide.pad_before, slide.pad_after};
  }
  tiles.ceil_mode = true;
  return tiles;
}

// ([points, taps] in float64, [outputs, inputs, taps])
struct TransformWeights {
  static constexpr std::string_view name = "winograd_weights";
  static constexpr Structure structure = Structure::Contraction;
  static constexpr bool may_widen_weights = true;

  Shape points;

  TensorType infer(Types inputs, Assertions&) const {
    return {inputs[1].dtype, joined({points, {inputs[1].shape[1], inputs[1].shape[0]}})};
  }

  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
    const Buffer sums =
        b.reduce(name, result.shape, loop::Combiner::Sum, {inputs[0].shape()[1]},
                 [&](const Indices& at, const Indices& tap) {
                   return inputs[0]({expr::flatten_index(first_of(at, points.size()), points), tap[0]}) *
                          cast(DType::Float64, inputs[1]({at.back(), at[points.size()], tap[0]}));
                 });
    return converted(b, sums, result.dtype);
  }

  bool operator==(const TransformWeights&) const = default;
};

}  // namespace

std::vector<int64_t> winograd_tiles(const Slide& slide) {
  if (slide.stride != 1 || slide.dilation != 1) return {};
  if (slide.size == 1) return {1};
  if (slide.size == 3) return {1, 2, 4};
  return slide.size == 5 ? std::vector<int64_t>{1, 2} : std::vector<int64_t>{};
}

std::string WinogradConv::attributes() const {
  return window.attributes() + ", tile=" + expr::to_string(Shape(tile.begin(), tile.end()));
}

TensorType WinogradConv::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 2, 3);
  bool is_valid = window.channels_last && !window.ceil_mode && tile.size() == window.slides.size();
  for (size_t i = 0; is_valid && i < tile.size(); ++i)
    is_valid = has(winograd_tiles(window.slides[i]), tile[i]);
  const Shape& weights = inputs[1].shape;
  if (!is_valid || weights.size() != tile.size() + 2 || first_of(weights, tile.size()) != points_of(*this))
    throw invalid_model("the tile, the window and the weights do not suit each other");
  expect_same_dtype(inputs, Domain::Float);
  std::vector<TensorType> direct(inputs.begin(), inputs.end());
  direct[1].shape = joined({{weights.back(), weights[tile.size()]}, window.sizes()});
  return Conv{window}.infer(direct, assertions);
}

Buffer WinogradConv::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& weights = inputs[1];
  const size_t rank = tile.size();
  const Expr& batch = result.shape[0];
  const Expr& channels = weights.shape()[rank];
  Shape tiles = window.spatial_of(result.shape);
  for (size_t i = 0; i < rank; ++i) tiles[i] = expr::simplify(ceil_div(tiles[i], tile[i]));
  const Window tiling = tile_window(*this);
  const Buffer image =
      tiling.padded(b, inputs[0], joined({{batch}, tiles, {channels}}), expr::integer(result.dtype, 0));

  Shape shape = joined({{batch, expr::element_count(tiles)}, points_of(*this), {channels}});
  auto positions = [&](const Indices& at) { return Indices(at.begin() + kFirstPosition, at.end() - 1); };
  loop::Builder::Element current = [&](const Indices& at) {
    return image(
        joined({{at[0]}, tiling.position(expr::unflatten_index(at[1], tiles), positions(at)), {at.back()}}));
  };
  for (size_t i = 0; i < rank; ++i) {
    if (tile[i] == 1) continue;
    const Matrix matrix = cook_toom(tile[i], window.slides[i].size).input;
    current =
        transformed(b, "transformed_input", shape, kFirstPosition + i, matrix, transform_inputs, current);
  }

  shape.back() = result.shape.back();
  current = b.reduce("products", shape, loop::Combiner::Sum, {channels},
                     [&](const Indices& at, const Indices& over) {
                       return current(joined({first_of(at, at.size() - 1), over})) *
                              weights(joined({positions(at), over, {at.back()}}));
                     });
  for (size_t i = 0; i < rank; ++i) {
    const Matrix matrix = cook_toom(tile[i], window.slides[i].size).output;
    const Buffer outputs =
        transformed(b, "transformed_output", shape, kFirstPosition + i, matrix, transform_products, current);
    shape = outputs.shape();
    current = outputs;
  }

  return b.compute("from_tiles", result.shape, [&](const Indices& at) {
    Indices which_tile = window.spatial_of(at);
    Indices within = which_tile;
    for (size_t i = 0; i < rank; ++i) {
      within[i] = floor_mod(which_tile[i], tile[i]);
      which_tile[i] = floor_div(which_tile[i], tile[i]);
    }
    const Expr sum = current(joined({{at[0], expr::flatten_index(which_tile, tiles)}, within, {at.back()}}));
    return inputs.size() == 3 ? sum + inputs[2]({at.back()}) : sum;
  });
}

Value winograd_weights(graph::Builder& g, const Value& weights, const WinogradConv& conv) {
  // The Kronecker product of the axes' matrices transforms all the taps at once.
  Matrix product{{1}};
  for (size_t i = 0; i < conv.tile.size(); ++i) {
    const Matrix factor = cook_toom(conv.tile[i], conv.window.slides[i].size).weight;
    Matrix larger;
    for (const std::vector<double>& outer : product) {
      for (const std::vector<double>& inner : factor) {
        std::vector<double>& row = larger.emplace_back();
        for (const double a : outer) {
          for (const double b : inner) row.push_back(a * b);
        }
      }
    }
    product = std::move(larger);
  }
  std::vector<Expr> elements;
  for (const std::vector<double>& row : product) {
    for (const double element : row) elements.push_back(expr::real(DType::Float64, element));
  }
  const Expr taps = std::ssize(product[0]);
  const Value matrix = g.elements({DType::Float64, {std::ssize(product), taps}}, elements);
  const Value flat = reshape(g, weights, {weights.shape()[0], weights.shape()[1], taps});
  return g.add(TransformWeights{points_of(conv)}, {matrix, flat});
}

}  // namespace tilery::ops
