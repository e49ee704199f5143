#include "ops/detection.h"

#include <array>

#include "ops/formula.h"
#include "ops/heap.h"
#include "ops/view.h"

namespace tilery::ops {
namespace {

// Bounds the time that a wild region can take.
constexpr int64_t kMostSamplesInBin = 1 << 12;

struct Interval {
  Expr low;
  Expr high;
  Expr length() const { return maximum(high - low, 0); }
};

Interval side_of(const Buffer& boxes, const Expr& batch, const Expr& box, int side, bool is_centered) {
  Expr a = widened(boxes({batch, box, side}));
  Expr b = widened(boxes({batch, box, side + 2}));
  return is_centered ? Interval{a - b / 2, a + b / 2} : Interval{minimum(a, b), maximum(a, b)};
}

// Intersection over union.
Expr overlap(const Buffer& boxes, const Expr& batch, const Expr& i, const Expr& j, bool is_centered) {
  Expr first = 1, second = 1, shared = 1;
  for (int side = 0; side < 2; ++side) {
    Interval a = side_of(boxes, batch, i, side, is_centered);
    Interval b = side_of(boxes, batch, j, side, is_centered);
    first = first * a.length();
    second = second * b.length();
    shared = shared * Interval{maximum(a.low, b.low), minimum(a.high, b.high)}.length();
  }
  return shared / (first + second - shared);
}

Expr checked_batch(const Expr& stored, const Buffer& images) {
  Expr index = clamped_index(stored);
  return checked(is_within(index, images.shape()[0]), index, "a batch index is out of range");
}

TensorType pooled_regions_type(graph::Builder& g, const Value& images, const Value& regions, int columns,
                               const Shape& bins) {
  expect_rank(images, 4, "the input");
  expect_rank(regions, 2, "the rois");
  require_shape(g, regions, {regions.shape()[0], columns}, "the rois");
  g.require(less(0, images.shape()[2]) & less(0, images.shape()[3]), "the image is empty");
  g.require(less(0, bins[0]) & less(0, bins[1]), "the result's height and width must be positive");
  return {expect_same_dtype({images, regions}, Domain::Float),
          joined({{regions.shape()[0], images.shape()[1]}, bins})};
}

// The four weighted pixels around a point. All are 0 if it is more than a pixel outside the image.
std::vector<Expr> corners(const Buffer& images, const Indices& plane, const std::array<Expr, 2>& point) {
  Expr is_near = expr::boolean(true);
  std::array<Expr, 2> low, fraction;
  for (int i = 0; i < 2; ++i) {
    Expr length = cast(point[i].dtype(), images.shape()[2 + i]);
    is_near = is_near & less_equal(-1, point[i]) & less_equal(point[i], length);
    Expr inside = clamp(point[i], 0, length - 1);
    low[i] = clamped_index(inside);
    fraction[i] = inside - floor(inside);
  }
  std::vector<Expr> pixels;
  for (int corner = 0; corner < 4; ++corner) {
    Indices at = plane;
    Expr weight = 1;
    for (int i = 0; i < 2; ++i) {
      int step = corner >> i & 1;
      at.push_back(minimum(low[i] + step, images.shape()[2 + i] - 1));
      weight = weight * (step == 1 ? fraction[i] : 1 - fraction[i]);
    }
    pixels.push_back(select(is_near, weight * widened(images(at)), 0));
  }
  return pixels;
}

}  // namespace

Value non_max_suppression(graph::Builder& g, const Value& boxes, const Value& scores,
                          const Suppression& how) {
  graph::Values inputs{boxes, scores, how.overlap_limit};
  if (how.least_score.defined()) inputs.push_back(how.least_score);
  expect_same_dtype(inputs, Domain::Float);
  expect_rank(scores, 3, "the scores");
  Shape classes = first_of(scores.shape(), 2);
  Expr count = scores.shape()[2];
  require_shape(g, boxes, {classes[0], count, 4}, "the boxes");
  Expr most = clamp(how.most_per_class, 0, count);

  auto stages = [=, is_centered = how.boxes_are_centered](loop::Builder& b, Buffers in, Types results) {
    Buffer kept = mutable_array(b, "kept", results[0], [](const Indices&) { return 0; });
    Variable total(b, "total", 0);
    b.for_each(classes, [&](const Indices& at) {
      auto score = [&](const Expr& box) { return in[1]({at[0], at[1], box}); };
      // Boxes that score too little come last, and end the search.
      auto qualifies = [&](const Expr& box) {
        return in.size() == 4 ? less(in[3]({}), score(box)) : expr::boolean(true);
      };
      Heap candidates(b, count, [&](const Expr& i, const Expr& j) {
        Expr is_better = sorts_before(score(j), score(i)) | (~sorts_before(score(i), score(j)) & less(i, j));
        return select(qualifies(i) ^ qualifies(j), qualifies(i), is_better);
      });
      Expr first = b.let("first", *total);
      Variable goes_on(b, "goes_on", expr::boolean(true));
      b.repeat_while(*goes_on & candidates.has_more() & less(*total - first, most), [&] {
        Expr box = candidates.take();
        goes_on.set(qualifies(box));
        Variable survives(b, "survives", *goes_on);
        Variable rival(b, "rival", first);
        b.repeat_while(*survives & less(*rival, *total), [&] {
          Expr other = cast(DType::Index, kept({*rival, 2}));
          survives.set(~less(widened(in[2]({})), overlap(in[0], at[0], box, other, is_centered)));
          rival.set(*rival + 1);
        });
        b.when(*survives, [&] {
          Indices row{at[0], at[1], box};
          for (int i = 0; i < 3; ++i) b.store(kept, {*total, i}, cast(DType::Int64, row[i]));
          total.set(*total + 1);
        });
      });
    });
    return std::vector{kept, mutable_array(b, "count", results[1], [&](const Indices&) { return *total; })};
  };
  graph::Values found =
      compute(g, "non_max_suppression", inputs,
              {{DType::Int64, {expr::element_count(classes) * most, 3}}, {DType::Int64, {}}}, stages);
  return slice(g, found[0], Slice::whole({read_count(g, found[1], found[0].shape()[0]), 3}));
}

Value roi_align(graph::Builder& g, const Value& images, const Value& regions, const Value& batch_indices,
                const RoiAlign& how) {
  TensorType type = pooled_regions_type(g, images, regions, 4, how.bins);
  expect_indices(batch_indices, "the batch indices");
  require_shape(g, batch_indices, {regions.shape()[0]}, "the batch indices");
  g.require(is_within(how.samples, kMostSamplesInBin + 1), "'sampling_ratio' is out of range");

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    DType working = working_type(type.dtype);
    return std::vector{mutable_array(b, "roi_align", results[0], [&](const Indices& at) {
      Expr half = expr::real(working, 0.5);
      Indices plane{b.let("batch", checked_batch(in[2]({at[0]}), in[0])), at[1]};
      std::array<Expr, 2> start, bin;
      Shape samples;
      for (int i = 0; i < 2; ++i) {
        auto edge = [&](int column) {
          Expr scaled = widened(in[1]({at[0], column})) * like(half, how.scale);
          return how.half_pixel ? scaled - half : scaled;
        };
        Expr length = edge(3 - i) - edge(1 - i);
        bin[i] = b.let("bin", (how.half_pixel ? length : maximum(length, 1)) / cast(working, how.bins[i]));
        start[i] = b.let("start", edge(1 - i) + cast(working, at[2 + i]) * bin[i]);
        Expr count = how.samples > 0 ? how.samples : maximum(clamped_index(ceil(bin[i])), 0);
        samples.push_back(
            b.let("samples", checked(less_equal(count, kMostSamplesInBin), count, "a region is too large")));
      }

      Variable total(b, "total", how.takes_max ? expr::lowest(working) : like(half, 0));
      b.for_each(samples, [&](const Indices& sample) {
        std::array<Expr, 2> point;
        for (int i = 0; i < 2; ++i)
          point[i] = start[i] + (cast(working, sample[i]) + half) * bin[i] / cast(working, samples[i]);
        Expr next = *total;
        for (const Expr& pixel : corners(in[0], plane, point))
          next = how.takes_max ? maximum(next, pixel) : next + pixel;
        total.set(next);
      });
      Expr count = samples[0] * samples[1];
      return select(equal(count, 0), 0, how.takes_max ? *total : *total / cast(working, count));
    })};
  };
  return compute(g, "roi_align", {images, regions, batch_indices}, {type}, stages)[0];
}

Value max_roi_pool(graph::Builder& g, const Value& images, const Value& regions, const Shape& bins,
                   float scale) {
  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    DType working = working_type(results[0].dtype);
    return std::vector{mutable_array(b, "max_roi_pool", results[0], [&](const Indices& at) {
      Expr batch = b.let("batch", checked_batch(in[1]({at[0], 0}), in[0]));
      auto edge = [&](int column) {
        Expr scaled = widened(in[1]({at[0], column})) * expr::real(working, scale);
        return clamped_index(scaled + select(less(scaled, 0), like(scaled, -0.5), like(scaled, 0.5)));
      };
      Shape start, sizes;
      for (int i = 0; i < 2; ++i) {
        Expr bin = cast(working, maximum(edge(4 - i) - edge(2 - i) + 1, 1)) / cast(working, bins[i]);
        auto border = [&](const Expr& offset) {
          return clamp(edge(2 - i) + clamped_index(offset), 0, in[0].shape()[2 + i]);
        };
        start.push_back(b.let("start", border(floor(cast(working, at[2 + i]) * bin))));
        sizes.push_back(
            b.let("size", maximum(border(ceil(cast(working, at[2 + i] + 1) * bin)) - start[i], 0)));
      }
      Variable largest(b, "largest", expr::lowest(working));
      b.for_each(sizes, [&](const Indices& pixel) {
        largest.set(
            maximum(*largest, widened(in[0]({batch, at[1], start[0] + pixel[0], start[1] + pixel[1]}))));
      });
      return select(equal(sizes[0] * sizes[1], 0), 0, *largest);
    })};
  };
  return compute(g, "max_roi_pool", {images, regions}, {pooled_regions_type(g, images, regions, 5, bins)},
                 stages)[0];
}

}  // namespace tilery::ops
