#include "driver/tuned_schedules.h"

#include "support/lists.h"

namespace tilery::driver {

std::vector<std::string> target_keys(const std::vector<target::System>& systems) {
  std::vector<std::string> keys;
  for (const target::System& system : systems) {
    for (const target::GpuTarget& gpu : system.gpus) add_once(keys, records::target_key(gpu));
    add_once(keys, system.c ? "c" : records::target_key(system.host));
    if (system.host.for_other_widths) add_once(keys, records::target_key(*system.host.for_other_widths));
  }
  return keys;
}

std::string target_key(const Kernel& kernel) {
  return kernel.gpu ? records::target_key(*kernel.gpu) : kernel.c ? "c" : records::target_key(*kernel.cpu);
}

TunedSchedules::TunedSchedules(const std::filesystem::path& path, const std::vector<target::System>& systems)
    : name_(path), database_(path), warnings_(database_.warnings()) {
  if (const auto warning = database_.warning_about_targets(target_keys(systems)))
    warnings_.push_back(*warning);
}

std::optional<loop::Trace> TunedSchedules::find(const Kernel& kernel) {
  const std::string key = records::kernel_key(kernel.reference);
  const std::string target = target_key(kernel);
  has_matched_ |= !database_.about(key, target).empty();
  const records::Record* winner = database_.winner(key, target);
  if (!winner) return std::nullopt;
  try {
    return loop::Schedule(kernel.reference, loop::parse_lines(winner->schedule)).trace();
  } catch (const Error& error) {
    warnings_.push_back(
        fmt::format("'{}': {} keeps its default schedule, since its record does not apply: {}", name_,
                    kernel.reference.name, error.what()));
    return std::nullopt;
  }
}

std::vector<std::string> TunedSchedules::warnings(bool expects_match) const {
  if (has_matched_ || !expects_match) return warnings_;
  return concatenated(warnings_, {fmt::format("'{}' has no record for this model's kernels on this target; "
                                              "tune with the shapes and the target that you compile with",
                                              name_)});
}

}  // namespace tilery::driver
