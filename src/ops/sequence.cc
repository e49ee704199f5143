#include "ops/sequence.h"

#include <algorithm>

#include "expr/simplify.h"
#include "graph/control.h"
#include "ops/extend.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/error.h"
#include "support/role.h"

namespace tilery::ops {
namespace {

using graph::Builder;
using graph::Values;

constexpr expr::Interval kAnySize{0, graph::kMaxElements};
// A longer sequence is made by a loop, to keep the graph small.
constexpr int64_t kLongestUnrolled = 256;

Value rows(Builder& g, const Value& x, const Expr& first, const Expr& end) {
  g.require(less_equal(first, end) & less_equal(end, x.shape()[0]),
            "a sequence's layout does not fit its elements");
  Slice part = Slice::whole(x.shape());
  part.runs[0] = {first, simplify(end - first)};
  return slice(g, x, part);
}

// Where the elements of tensor number `position` start.
Expr offset_of(Builder& g, const Values& packed, const Expr& position) {
  if (position == 0) return 0;
  if (position == packed[1].shape()[0]) return packed[0].shape()[0];
  const Value counts = slice(g, packed[1], {{{0, position}, {0, 1}}});
  return g.read_sizes(reduce(g, Reduce::Kind::Sum, counts, {0}), kAnySize)[0];
}

// In [0, end].
Expr from_start(Builder& g, const Expr& position, const Expr& length, const Expr& end) {
  g.require(less_equal(-length, position) & less_equal(position, end),
            "the position is outside the sequence");
  return simplify(select(less(position, 0), position + length, position));
}

Value with_new_axis_at(Builder& g, const Value& stacked, int axis) {
  Axes order = axis_range(1, stacked.rank());
  order.insert(order.begin() + axis, 0);
  return transpose(g, stacked, order);
}

}  // namespace

Sequence::Sequence(DType dtype, Values items) : dtype_(dtype), items_(std::move(items)) {
  for (const Value& item : *items_) {
    if (item.dtype() != dtype)
      throw invalid_model("a sequence of {} cannot hold {}", name_of(dtype), to_string(item.type()));
  }
  if (!items_->empty()) rank_ = items_->front().rank();
}

Sequence::Sequence(Value elements, Value layout, std::optional<int> rank)
    : dtype_(elements.dtype()), rank_(rank), elements_(std::move(elements)), layout_(std::move(layout)) {}

Expr Sequence::length() const { return items_ ? Expr(items_->size()) : layout_.shape()[0]; }

Values Sequence::packed(Builder& g) const {
  if (!items_) return {elements_, layout_};
  Values elements{Value::constant({dtype_, {0}}, {})};
  Values layout{Value::constant({DType::Int64, {0, kLayoutColumns}}, {})};
  for (const Value& item : *items_) {
    if (item.rank() > kMaxRankInSequence) {
      throw unsupported("a tensor in a run-time sequence has at most {} axes", kMaxRankInSequence);
    }
    std::vector<Expr> row{simplify(element_count(item.shape())), item.rank()};
    row.insert(row.end(), item.shape().begin(), item.shape().end());
    row.resize(kLayoutColumns, 0);
    elements.push_back(reshape(g, item, {row[0]}));
    layout.push_back(g.elements({DType::Int64, {1, kLayoutColumns}}, row));
  }
  return {ops::concat(g, elements, 0), ops::concat(g, layout, 0)};
}

Value Sequence::at(Builder& g, const Expr& position) const {
  const Expr index = from_start(g, position, length(), length() - 1);
  if (items_ && index.as_integer()) return (*items_)[*index.as_integer()];
  if (!rank_) throw unsupported("the rank of the sequence's tensors is not known; declare their shape");
  const Values parts = packed(g);
  const Shape row = g.read_sizes(slice(g, parts[1], {{{index, 1}, {0, 2 + *rank_}}}), kAnySize);
  g.require(equal(row[1], *rank_),
            fmt::format("the tensor taken from the sequence must have rank {}", *rank_));
  const Shape shape(row.begin() + 2, row.end());
  const Expr offset = offset_of(g, parts, index);
  return reshape(g, rows(g, parts[0], offset, offset + element_count(shape)), shape);
}

Sequence Sequence::insert(Builder& g, const Expr& position, const Value& item) const {
  return replace(g, from_start(g, position, length(), length()), 0, {item});
}

Sequence Sequence::erase(Builder& g, const Expr& position) const {
  return replace(g, from_start(g, position, length(), length() - 1), 1, {});
}

Sequence Sequence::replace(Builder& g, const Expr& first, const Expr& count, const Values& items) const {
  const Sequence added(dtype_, items);
  if (items_ && first.as_integer()) {
    Values list = *items_;
    const auto place = list.begin() + *first.as_integer();
    list.insert(list.erase(place, place + *count.as_integer()), items.begin(), items.end());
    return {dtype_, std::move(list)};
  }
  const Values parts = packed(g);
  const Values middle = added.packed(g);
  const auto spliced = [&](size_t i, const Expr& start, const Expr& end) {
    return ops::concat(
        g, {rows(g, parts[i], 0, start), middle[i], rows(g, parts[i], end, parts[i].shape()[0])}, 0);
  };
  const Expr end = simplify(first + count);
  const Expr start_offset = offset_of(g, parts, first);
  const Expr end_offset = end == first ? start_offset : offset_of(g, parts, end);
  const Value elements = spliced(0, start_offset, end_offset);
  return {elements, spliced(1, first, end), rank_ ? rank_ : added.rank()};
}

Value Sequence::concat(Builder& g, int axis) const {
  const Value first = at(g, 0);
  if (items_) return ops::concat(g, *items_, axis);
  return repeat(g, length() - 1, {first}, [&](Builder& body, const Expr& i, const Values& so_far) {
    return graph::Iteration{{ops::concat(body, {so_far[0], at(body, i + 1)}, axis)}};
  })[0];
}

Value Sequence::stack(Builder& g, int axis) const {
  g.require(less(0, length()), "the sequence is empty");
  if (items_) {
    Values slices;
    for (const Value& item : *items_) slices.push_back(unsqueeze(g, item, {axis}));
    return ops::concat(g, slices, axis);
  }
  const Values stacked = repeat(g, length(), {}, [&](Builder& body, const Expr& i, const Values&) {
    return graph::Iteration{{}, {at(body, i)}};
  });
  return with_new_axis_at(g, stacked[0], axis);
}

std::vector<Sequence> Sequence::generate(Builder& g, const Expr& length, const std::vector<DType>& dtypes,
                                         const Generator& items) {
  std::vector<Sequence> sequences;
  sequences.reserve(dtypes.size());
  for (const DType dtype : dtypes) sequences.emplace_back(dtype, Values());
  const auto append = [&](Builder& builder, const Expr& position) {
    const Values next = items(builder, position);
    for (size_t i = 0; i < sequences.size(); ++i)
      sequences[i] = sequences[i].insert(builder, sequences[i].length(), next.at(i));
  };
  if (const std::optional<int64_t> known = simplify(length).as_integer();
      known && *known <= kLongestUnrolled) {
    for (int64_t position = 0; position < *known; ++position) append(g, position);
    return sequences;
  }

  const auto pack_all = [&](Builder& builder) {
    Values all;
    for (const Sequence& sequence : sequences)
      std::ranges::copy(sequence.packed(builder), std::back_inserter(all));
    return all;
  };
  const auto unpack_all = [&](const Values& all) {
    for (size_t i = 0; i < sequences.size(); ++i)
      sequences[i] = {all[2 * i], all[2 * i + 1], sequences[i].rank()};
  };
  unpack_all(repeat(g, length, pack_all(g), [&](Builder& body, const Expr& position, const Values& carried) {
    unpack_all(carried);
    append(body, position);
    return graph::Iteration{pack_all(body)};
  }));
  return sequences;
}

}  // namespace tilery::ops
