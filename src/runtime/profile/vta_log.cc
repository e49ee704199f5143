#include "runtime/profile/vta_log.h"

#include "runtime/vta/cycles.h"
#include "runtime/vta/text.h"

namespace tilery::runtime {
namespace {

void add_counters(Metrics& row, const vta::Counters& counters) {
  for (const auto& [name, field] : vta::kCounterNames)
    std::get<int64_t>(row.try_emplace(name, Metric::count(0)).first->second.value) += counters.*field;
}

}  // namespace

VtaLog::VtaLog()
    : watcher_(std::in_place, [this](std::span<const vta::Instruction> instructions,
                                     const vta::Config& config, const vta::Counters& counters) {
        runs_.push_back({call_, config, {instructions.begin(), instructions.end()}, counters});
      }) {}

void VtaLog::count_operations(std::vector<SurveyedCall>& calls) const {
  for (const Run& run : runs_) calls[run.call].work.operations = 0;
  for (const Run& run : runs_)
    *calls[run.call].work.operations += run.counters.gemm_steps * operations_per_step(run.config);
}

void VtaLog::add_to(Report& report) const {
  for (const Run& run : runs_) {
    const auto microseconds = [&](int64_t cycles) { return 1e6 * vta::seconds_of(cycles, run.config); };
    Metrics& call = report.calls[run.call];
    const std::string device = std::get<std::string>(call.at(column::kDevice).value);
    // A call may have several runs.
    const auto earlier = call.find("cycle_count");
    const double start = call.at(column::kStart).number() +
                         (earlier == call.end() ? 0 : microseconds(std::get<int64_t>(earlier->second.value)));
    add_counters(call, run.counters);
    add_counters(report.device_metrics[device], run.counters);
    report.configuration["Times on " + device] =
        Metric::text(fmt::format("modelled, not measured: cycles of {} at {} MHz", run.config.model(),
                                 board_of(run.config).megahertz));

    const std::vector<vta::Interval> timeline = timeline_of(run.instructions, run.config);
    for (size_t i = 0; i < timeline.size(); ++i) {
      const vta::Instruction& instruction = run.instructions[i];
      if (instruction.is_no_op() || instruction.opcode == vta::Opcode::Finish) continue;
      Metrics& activity = report.activities.emplace_back();
      activity[column::kName] = Metric::text(mnemonic_of(instruction));
      activity[column::kDevice] = Metric::text(device + ' ' + name_of(instruction.unit()));
      activity[column::kStart] = Metric::duration(start + microseconds(timeline[i].start));
      activity[column::kDuration] = Metric::duration(microseconds(timeline[i].end - timeline[i].start));
      activity["Instruction"] = Metric::count(static_cast<int64_t>(i));
    }
  }
}

}  // namespace tilery::runtime
