#include "runtime/profile/survey.h"

#include <map>
#include <unordered_map>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

constexpr size_t kMostCalls = 200'000;

// Follows tensors by their addresses, which works through any branch or loop.
class Lifetimes {
 public:
  void use(const void* address, int64_t bytes, size_t call, bool is_written) {
    if (bytes == 0) return;  // it may share its address with another
    const auto [latest, is_new] = latest_.try_emplace(address, all_.size());
    if (is_new || is_written || all_[latest->second].bytes != bytes) {
      latest->second = all_.size();
      all_.push_back({bytes, call});
    }
    all_[latest->second].last = call;
  }

  void keep_until(const void* address, size_t call) {
    if (const auto latest = latest_.find(address); latest != latest_.end()) all_[latest->second].last = call;
  }

  void fill(std::vector<SurveyedCall>& calls) const {
    std::vector<int64_t> changes(calls.size() + 1);
    for (const auto& [bytes, first, last] : all_) {
      changes[first] += bytes;
      changes[last + 1] -= bytes;
    }
    int64_t live = 0;
    for (size_t i = 0; i < calls.size(); ++i) calls[i].live_bytes = live += changes[i];
  }

 private:
  struct Lifetime {
    int64_t bytes;
    size_t first;
    size_t last;
  };

  std::vector<Lifetime> all_;
  std::unordered_map<const void*, size_t> latest_;
};

class Surveyor {
 public:
  Surveyor(const std::vector<CallNotes>& notes, bool counts_work)
      : notes_(notes), counts_work_(counts_work) {}

  void add(const PendingCall& call) {
    if (calls_.size() == kMostCalls)
      throw unsupported("the run makes more than {} calls; profile it with inputs that loop less",
                        kMostCalls);
    const CallNotes& notes = notes_[call.site];
    SurveyedCall surveyed{call.site, follow_arguments(call, notes)};
    if (counts_work_) {
      surveyed.work = {count(notes.operations, call), count(notes.nominal_operations, call),
                       count(notes.bytes, call), notes.is_float64 != 0};
    }
    calls_.push_back(std::move(surveyed));
  }

  std::vector<SurveyedCall> finish(const std::vector<Tensor>& outputs) && {
    for (const Tensor& output : outputs) lifetimes_.keep_until(output.bytes().data(), calls_.size() - 1);
    lifetimes_.fill(calls_);
    return std::move(calls_);
  }

 private:
  // Returns their shapes.
  std::string follow_arguments(const PendingCall& call, const CallNotes& notes) {
    const std::vector<int64_t> sizes = evaluate(notes.sizes, call.registers);
    if (sizes.size() != notes.sizes.results.size())
      throw invalid_input("the inputs are too large: a size overflows");
    std::span<const int64_t> rest = sizes;
    std::string shapes;
    for (size_t i = 0; i < notes.arguments.size(); ++i) {
      const ArgumentNotes& argument = notes.arguments[i];
      const auto dtype = static_cast<DType>(argument.dtype);
      const std::span<const int64_t> shape = rest.first(argument.rank);
      rest = rest.subspan(argument.rank);
      if (argument.use != ArgumentNotes::Weight) {
        lifetimes_.use(call.buffers[i], static_cast<int64_t>(byte_count(dtype, shape)), calls_.size(),
                       argument.use != ArgumentNotes::Input);
      }
      if (argument.use != ArgumentNotes::Workspace)
        shapes += fmt::format("{}{}{}", shapes.empty() ? "" : ", ", name_of(dtype), shape_text(shape));
    }
    return shapes;
  }

  // A formula may loop, so a call in a model's loop does not evaluate it again for the same sizes.
  std::optional<int64_t> count(const Formula& formula, const PendingCall& call) {
    std::vector<int64_t> parameters;
    for (const int64_t parameter : formula.parameters) parameters.push_back(call.registers[parameter]);
    const auto [known, is_new] = counts_.try_emplace({&formula, parameters});
    if (is_new) {
      const std::vector<int64_t> results = evaluate(formula, call.registers);
      if (!results.empty()) known->second = results.front();
    }
    return known->second;
  }

  const std::vector<CallNotes>& notes_;
  bool counts_work_;
  std::vector<SurveyedCall> calls_;
  Lifetimes lifetimes_;
  std::map<std::pair<const Formula*, std::vector<int64_t>>, std::optional<int64_t>> counts_;
};

}  // namespace

std::vector<SurveyedCall> survey(Runner& runner, const std::vector<CallNotes>& notes, bool counts_work) {
  Surveyor surveyor(notes, counts_work);
  runner.run([&](const PendingCall& call) {
    surveyor.add(call);
    return call.make();
  });
  return std::move(surveyor).finish(runner.outputs());
}

}  // namespace tilery::runtime
