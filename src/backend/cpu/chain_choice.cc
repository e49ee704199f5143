// Which kernels the pipeline rule is likely to gain from computing together. It makes the final choice.
#include <algorithm>

#include "backend/cpu/backend.h"
#include "backend/cpu/structure.h"
#include "loop/schedule/choices.h"
#include "ops/conv.h"
#include "ops/winograd.h"

namespace tilery::cpu {
namespace {

using graph::Node;

// These bound the time to compile one kernel.
constexpr int kMostAnchors = 3;
constexpr size_t kMostNodes = 96;

struct Census {
  int products = 0;  // each row of the result comes from one row of the input
  int windows = 0;   // each channel of the result comes from one channel of the input
  int others = 0;    // convolutions that mix both pixels and channels
  int rows = 0;      // softmaxes and normalisations
  bool must_stay_alone = false;
  double weight_bytes = 0;
  double other_factor_bytes = 0;  // as of attention's keys and values

  int anchors() const { return products + windows + others; }
};

Census take_census(graph::Nodes nodes) {
  Census census;
  for (const Node* node : nodes) {
    const graph::Structure structure = node->op.structure();
    census.must_stay_alone |= structure == graph::Structure::Opaque || node->op.as<ops::WinogradConv>();
    census.rows += structure == graph::Structure::Reduction ? 1 : 0;
    census.windows += structure == graph::Structure::Window ? 1 : 0;
    if (structure != graph::Structure::Contraction) continue;
    (node->inputs[1].is_weight() ? census.weight_bytes : census.other_factor_bytes) +=
        typical_bytes(node->inputs[1]);
    const auto* conv = node->op.as<ops::Conv>();
    if (conv && conv->groups > 1 && node->inputs[1].shape()[1] == 1) {
      ++census.windows;
    } else {
      ++(!conv || (conv->groups == 1 && expr::element_count(conv->window.sizes()) == 1) ? census.products
                                                                                        : census.others);
    }
  }
  return census;
}

}  // namespace

bool Backend::wants_chain(graph::Nodes producer, const graph::Value& between, graph::Nodes consumer) const {
  const Census first = take_census(producer);
  const Census second = take_census(consumer);
  if (first.must_stay_alone || second.must_stay_alone || first.anchors() + second.anchors() > kMostAnchors ||
      producer.size() + consumer.size() > kMostNodes) {
    return false;
  }
  const double bytes = typical_bytes(between);
  const auto l1 = static_cast<double>(hardware_.l1_bytes);
  // A task takes a few channels, and so only their weights.
  if (second.windows > 0)
    return second.anchors() == 1 && first.anchors() == 1 && first.windows == 0 && bytes > l1;

  // Alone, a task of attention needs the keys and values of one head. Before a projection it needs all
  // heads'.
  const auto l2 = static_cast<double>(hardware_.l2_bytes);
  if (first.other_factor_bytes > 0 && second.weight_bytes > 0) {
    const double batch = between.rank() > 2 ? std::max(loop::typical(between.shape()[0]), 1.0) : 1;
    if (first.other_factor_bytes / batch + second.weight_bytes > l2) return false;
  }

  // A task takes a few rows, and all the weights. Rows that overlap would be computed twice.
  const bool first_overlaps = first.windows > 0 && first.anchors() > 1;
  const bool has_stages = first.anchors() + first.rows > 0 && second.products + second.rows > 0 &&
                          first.anchors() + second.anchors() > 0;
  const bool is_large = bytes > 8 * l1 || may_be_long_both_ways(between.shape());
  return has_stages && !first_overlaps && second.others == 0 && is_large &&
         first.weight_bytes + second.weight_bytes <= 0.6 * l2;
}

}  // namespace tilery::cpu
