#include <algorithm>
#include <charconv>
#include <map>

#include "loop/schedule/trace.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/suggest.h"
#include "support/text.h"

namespace tilery::loop {
namespace {

constexpr size_t kLongestLine = 4096;

// The words of a line. Commas and colons count as spaces.
class Words {
 public:
  explicit Words(std::string_view line) {
    if (line.size() > kLongestLine) throw invalid_input("it is longer than {} characters", kLongestLine);
    std::string spaced(line);
    std::ranges::replace_if(spaced, [](char c) { return c == ',' || c == ':' || c == '\t'; }, ' ');
    for (const std::string_view word : split(spaced, " ")) {
      if (!word.empty()) words_.emplace_back(word);
    }
  }

  std::string name() {
    if (next_ == words_.size()) throw invalid_input("it ends too soon");
    return words_[next_++];
  }

  std::vector<std::string> names() {
    std::vector<std::string> rest{name()};
    while (next_ < words_.size()) rest.push_back(name());
    return rest;
  }

  template <class Integer>
  Integer number() {
    const std::string word = name();
    Integer value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error == std::errc::result_out_of_range) throw invalid_input("{} is too large", word);
    if (error != std::errc() || end != word.data() + word.size())
      throw invalid_input("expected an integer, not '{}'", word);
    return value;
  }

  bool accept(std::string_view word) {
    const bool is_there = next_ < words_.size() && words_[next_] == word;
    next_ += is_there ? 1 : 0;
    return is_there;
  }

  Words& expect(std::string_view word) {
    if (const std::string found = name(); found != word)
      throw invalid_input("expected '{}', not '{}'", word, found);
    return *this;
  }

  void finish() const {
    if (next_ < words_.size()) throw invalid_input("'{}' follows its end", words_[next_]);
  }

 private:
  std::vector<std::string> words_;
  size_t next_ = 0;
};

step::Tail read_tail(Words& w) {
  if (w.accept("balanced")) return step::Tail::Balance;
  return w.accept("overlapping") ? step::Tail::Overlap : step::Tail::Shrink;
}

MemoryScope read_scope(Words& w) { return w.accept("in") ? parse_scope(w.name()) : MemoryScope::Global; }

Step read_prefetch(Words& w) {
  step::Prefetch prefetch{w.name(), w.expect("across").name(), w.number<int64_t>()};
  w.expect("ahead");
  return prefetch;
}

Step read_pragma(Words& w) {
  step::Pragma pragma{w.name(), w.name()};
  if (!Offloaded::named(pragma.name)) pragma.value = w.number<int64_t>();
  return pragma;
}

Step read_cooperate(Words& w) {
  const auto size = [&] { return w.number<int64_t>(); };
  const auto size_after = [&](std::string_view word) { return w.expect(word).number<int64_t>(); };
  return step::Cooperate{w.name(),
                         {size_after("tile"), size(), size(), size_after("thread"), size(),
                          size_after("stages"), w.accept("tensor_cores")},
                         w.accept("with") ? w.names() : std::vector<std::string>()};
}

Step read_layout(Words& w) {
  const std::string block = w.name();
  if (!w.accept("merge")) {
    return step::TransformLayout{block, step::CutIntoPanels{w.expect("panels").expect("of").number<int64_t>(),
                                                            w.expect("at").number<int>()}};
  }
  const int count = w.number<int>();
  return step::TransformLayout{
      block, step::MergeDimensions{w.expect("dimensions").expect("from").number<int>(), count}};
}

// Braces evaluate from left to right.
const std::map<std::string, Step (*)(Words&)>& readers() {
  static const std::map<std::string, Step (*)(Words&)> table{
      {"split",
       [](Words& w) -> Step {
         return step::Split{w.name(), w.expect("by").number<int64_t>(), read_tail(w)};
       }},
      {"fuse", [](Words& w) -> Step { return step::Fuse{w.names()}; }},
      {"reorder", [](Words& w) -> Step { return step::Reorder{w.names()}; }},
      {"parallel", [](Words& w) -> Step { return step::Parallelize{w.name()}; }},
      {"unroll", [](Words& w) -> Step { return step::Unroll{w.name()}; }},
      {"vectorize", [](Words& w) -> Step { return step::Vectorize{w.name(), w.expect("by").number<int>()}; }},
      {"tensorize", [](Words& w) -> Step { return step::Tensorize{w.name(), w.expect("by").number<int>()}; }},
      {"prefetch", read_prefetch},
      {"cooperate", read_cooperate},
      {"bind", [](Words& w) -> Step { return step::Bind{w.name(), w.expect("to").name()}; }},
      {"pragma", read_pragma},
      {"inline", [](Words& w) -> Step { return step::Inline{w.name()}; }},
      {"compute_at", [](Words& w) -> Step { return step::ComputeAt{w.name(), w.name()}; }},
      {"cache_read",
       [](Words& w) -> Step {
         return step::CacheRead{w.name(), w.expect("operand").number<int>(), read_scope(w),
                                w.accept("before_cast")};
       }},
      {"cache_write", [](Words& w) -> Step { return step::CacheWrite{w.name(), read_scope(w)}; }},
      {"set_scope", [](Words& w) -> Step { return step::SetScope{w.name(), parse_scope(w.name())}; }},
      {"rfactor", [](Words& w) -> Step { return step::RFactor{w.name(), w.expect("at").number<int>()}; }},
      {"transform_layout", read_layout},
      {"precompute", [](Words& w) -> Step { return step::Precompute{w.name()}; }},
  };
  return table;
}

void check_header(std::string_view line) {
  if (!line.starts_with("tilery"))
    throw invalid_input("a saved schedule begins with 'tilery schedule {}'", kTraceVersion);
  Words words(line);
  const int version = words.expect("tilery").expect("schedule").number<int>();
  words.finish();
  if (version != kTraceVersion)
    throw unsupported("the schedule has version {}, and this Tilery reads version {}", version,
                      kTraceVersion);
}

void check_length(size_t steps) {
  if (steps > kMostSteps) throw invalid_input("a schedule has at most {} steps", kMostSteps);
}

}  // namespace

MemoryScope parse_scope(std::string_view name) {
  if (!has(kMemoryScopeNames, name))
    throw invalid_input("there is no scope '{}', only {}", name, comma_list(kMemoryScopeNames, in_quotes));
  return static_cast<MemoryScope>(position_of(kMemoryScopeNames, name));
}

Step parse_step(std::string_view line) {
  Words words(line);
  const std::string verb = words.name();
  const auto reader = readers().find(verb);
  if (reader == readers().end()) {
    std::vector<std::string> verbs;
    for (const auto& known : readers()) verbs.push_back(known.first);
    throw invalid_input("there is no step '{}'{}", verb, suggestion(verb, verbs));
  }
  Step step = reader->second(words);
  words.finish();
  return step;
}

Trace parse_lines(std::span<const std::string> lines) {
  check_length(lines.size());
  Trace trace;
  for (const std::string& line : lines) trace.push_back(parse_step(line));
  return trace;
}

Trace parse_trace(std::string_view text) {
  Trace trace;
  bool has_header = false;
  size_t number = 0;
  for (const std::string_view whole : split(text, "\n")) {
    ++number;
    const std::string_view line = trimmed(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    try {
      if (std::exchange(has_header, true)) {
        trace.push_back(parse_step(line));
        check_length(trace.size());
      } else {
        check_header(line);
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", number));
    }
  }
  if (!has_header) check_header("");
  return trace;
}

}  // namespace tilery::loop
