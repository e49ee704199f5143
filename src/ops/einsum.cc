#include "ops/einsum.h"

#include <algorithm>

#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::ops {
namespace {

// One character for each axis: a letter, or for an axis of an ellipsis, its number from the ellipsis's end.
using Labels = std::string;
constexpr std::string_view kEllipsis = "...";

struct Term {
  Value value;
  Labels labels;

  Axes axes_of(const Labels& some) const {
    Axes axes;
    for (char label : some) axes.push_back(static_cast<int>(labels.find(label)));
    return axes;
  }
  Shape sizes_of(const Labels& some) const { return pick(value.shape(), axes_of(some)); }
};

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels once;
  for (char label : labels) once += without({label}, once);
  return once;
}

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  size_t dots = text.find(kEllipsis);
  Labels labels(text);
  if (dots != Labels::npos) labels.erase(dots, kEllipsis.size());
  if (!std::ranges::all_of(labels, is_letter)) throw invalid_model("'{}' is not a term of an equation", text);
  for (int i = 1; dots != Labels::npos && i <= ellipsis_rank; ++i)
    labels.insert(dots, 1, static_cast<char>(i));
  return labels;
}

std::vector<Term> parse_terms(std::string_view text, const graph::Values& operands) {
  if (std::ranges::count(text, ',') + 1 != std::ssize(operands))
    throw invalid_model("the equation does not have a term for each of {} inputs", operands.size());
  std::vector<Term> terms;
  for (const Value& operand : operands) {
    std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    Labels labels =
        parse_labels(term, operand.rank() - static_cast<int>(std::ranges::count_if(term, is_letter)));
    if (labels.size() != operand.rank())
      throw invalid_model("the term '{}' does not suit an input of rank {}", term, operand.rank());
    terms.push_back({operand, labels});
  }
  return terms;
}

Labels parse_result(std::optional<std::string> text, const Labels& all) {
  if (!text) {
    text = all;
    std::erase_if(*text, [&](char label) { return !is_letter(label) || std::ranges::count(all, label) > 1; });
    std::ranges::sort(*text);
    text->insert(0, kEllipsis);
  }
  int ellipsis_rank = 0;
  while (ellipsis_rank < graph::kMaxRank && has(all, ellipsis_rank + 1)) ++ellipsis_rank;
  Labels result = parse_labels(*text, ellipsis_rank);
  if (among(distinct(result), all) != result)
    throw invalid_model("the result '{}' repeats a label, or has one that no input has", *text);
  return result;
}

Term diagonal(graph::Builder& g, const Term& term) {
  Labels labels = distinct(term.labels);
  if (labels == term.labels) return term;
  require_shape(g, term.value, term.sizes_of(term.labels), "an input with a repeated label");
  Axes sources = Term{{}, labels}.axes_of(term.labels);
  return {tabulate(g, "diagonal", {term.value}, {term.value.dtype(), term.sizes_of(labels)},
                   [=](Buffers in, const Indices& at) { return in[0](pick(at, sources)); }),
          labels};
}

Term summed_to(graph::Builder& g, const Term& term, const Labels& kept) {
  Axes axes = term.axes_of(without(term.labels, kept));
  return {squeeze(g, reduce(g, Reduce::Kind::Sum, term.value, axes), axes), among(term.labels, kept)};
}

// Sums over every label that is not `kept`.
Term product(graph::Builder& g, Term a, Term b, const Labels& kept) {
  a = summed_to(g, a, kept + b.labels);
  b = summed_to(g, b, kept + a.labels);
  Labels shared = among(a.labels, b.labels);
  Labels batch = among(shared, kept);
  Labels inner = without(shared, kept);
  Labels rows = without(a.labels, shared);
  Labels columns = without(b.labels, shared);

  Assertions assertions;
  Shape depth = broadcast_shapes(a.sizes_of(inner), b.sizes_of(inner), assertions);
  auto matrices = [&](const Term& term, const Labels& down, const Shape& height, const Labels& across,
                      const Shape& width) {
    Value ordered = transpose(g, term.value, term.axes_of(batch + down + across));
    Shape leading = term.sizes_of(batch);
    return reshape(g, expand(g, ordered, joined({leading, height, width})),
                   joined({leading, {expr::element_count(height), expr::element_count(width)}}));
  };
  Value left = matrices(a, rows, a.sizes_of(rows), inner, depth);
  Value right = matrices(b, inner, depth, columns, b.sizes_of(columns));
  Value result = inner.empty() ? g.add(kMul, {left, right}) : g.add(MatMul{}, {left, right});
  Shape shape = joined({first_of(result.shape(), batch.size()), a.sizes_of(rows), b.sizes_of(columns)});
  return {reshape(g, result, shape), batch + rows + columns};
}

}  // namespace

Value einsum(graph::Builder& g, std::string_view equation, const graph::Values& operands) {
  DType dtype = expect_same_dtype(operands, Domain::Number);
  std::string text = without(std::string(equation), " ");
  size_t arrow = text.find("->");
  std::vector<Term> terms = parse_terms(std::string_view(text).substr(0, arrow), operands);
  auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  Labels result = parse_result(arrow == Labels::npos ? std::nullopt : std::optional(text.substr(arrow + 2)),
                               labels_from(0));

  for (Term& term : terms) term = diagonal(g, {cast(g, term.value, working_type(dtype)), term.labels});
  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = product(g, total, terms[i], result + labels_from(i + 1));
  total = summed_to(g, total, result);
  return cast(g, transpose(g, total.value, total.axes_of(result)), dtype);
}

}  // namespace tilery::ops
