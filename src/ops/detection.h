// Operators on boxes in an image.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Suppression {
  Expr most_per_class;
  Value overlap_limit;  // a scalar
  Value least_score;    // a scalar that a score must exceed, or undefined
  bool boxes_are_centered = false;
};

// From boxes [batch, n, 4] and scores [batch, classes, n], the int64 rows (batch, class, box) that are kept.
Value non_max_suppression(graph::Builder& g, const Value& boxes, const Value& scores, const Suppression& how);

struct RoiAlign {
  Shape bins;
  float scale = 1;
  int64_t samples = 0;  // along each side of a bin; 0 takes about one for each pixel
  bool half_pixel = true;
  bool takes_max = false;
};

// The regions are [n, (x1, y1, x2, y2)], each in the image that `batch_indices` names.
Value roi_align(graph::Builder& g, const Value& images, const Value& regions, const Value& batch_indices,
                const RoiAlign& how);
// The regions are [n, (batch index, x1, y1, x2, y2)].
Value max_roi_pool(graph::Builder& g, const Value& images, const Value& regions, const Shape& bins,
                   float scale);

}  // namespace tilery::ops
