#include "support/suggest.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/text.h"

namespace tilery {
namespace {

constexpr size_t kMostSuggestions = 3;
constexpr size_t kLongestName = 200;
constexpr size_t kShortestPart = 3;

// Case, and a dash for an underscore, count as no mistake.
std::string folded(std::string_view name) {
  std::string text = lower_case(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  if (name.size() > kLongestName) return "";
  const std::string wanted = folded(name);
  const size_t most_edits = std::max<size_t>(1, wanted.size() / 3);
  // A name that only contains the one given comes after every misspelling.
  size_t best = most_edits + 1;
  std::vector<std::string_view> nearest;
  for (const std::string& candidate : known) {
    const std::string text = folded(candidate);
    size_t distance = edit_distance(wanted, text);
    if (distance > most_edits) {
      if (wanted.size() < kShortestPart || text.find(wanted) == std::string::npos) continue;
      distance = most_edits + 1;
    }
    if (distance < best) nearest.clear();
    best = std::min(best, distance);
    if (distance == best && nearest.size() < kMostSuggestions) nearest.emplace_back(candidate);
  }
  std::string text;
  for (const std::string_view near : nearest)
    text += (text.empty() ? "; did you mean " : " or ") + in_quotes(near);
  return text.empty() ? text : text + "?";
}

}  // namespace tilery
