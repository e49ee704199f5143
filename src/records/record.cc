#include "records/record.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <chrono>

#include <array>
#include <cmath>

#include "loop/printer.h"
#include "support/digest.h"
#include "support/error.h"
#include "support/json.h"
#include "support/lists.h"

namespace tilery::records {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> kKindNames{"trial", "failure", "winner", "withdrawn"};
constexpr size_t kLongestLine = 1 << 20;
constexpr int kDeepestNesting = 8;

double positive(const Json& number) {
  const double value = number.get<double>();
  if (!(value > 0) || !std::isfinite(value)) throw invalid_input("a ratio is not positive");
  return value;
}

Choices choices_in(const Json& json) {
  // The library would convert any other number, even one that does not fit.
  for (const Json& values : json) {
    for (const Json& value : values) {
      if (!value.is_number_integer()) throw invalid_input("a choice is not an integer");
    }
  }
  return json;
}

Record read(const Json& json) {
  if (const Json& version = json.at("version"); version != kRecordVersion)
    throw unsupported("it has version {}, and this Tilery reads version {}", version.dump(), kRecordVersion);
  const size_t kind = position_of(kKindNames, json.at("kind").get<std::string>());
  if (kind == kKindNames.size()) throw invalid_input("its kind is unknown");
  Record record{static_cast<Record::Kind>(kind),
                json.at("kernel"),
                json.at("target"),
                json.value("name", ""),
                json.at("time"),
                json.at("schedule"),
                choices_in(json.value("choices", Json::object())),
                positive(json.value("estimate", Json(1)))};
  record.device = json.value("device", "");
  if (record.kind == Record::Kind::Failure) {
    record.failure = {json.at("stage"), json.at("message"), json.value("backtrace", "")};
  } else {
    record.ratio = positive(json.at("ratio"));
    record.seconds = json.value("seconds", 0.0);
  }
  return record;
}

}  // namespace

// A collision does no harm, since a schedule is checked when it is replayed.
std::string kernel_key(loop::Function function) {
  function.name.clear();
  return fmt::format("{:016x}", digest(to_string(function)));
}

std::string target_key(const target::CpuTarget& target) {
  const native::Cpu& cpu = target.cpu;
  const target::Hardware& hardware = target.hardware;
  const std::string all = fmt::format("{} {} {} {} {} {}", cpu.triple, cpu.name, fmt::join(cpu.features, ","),
                                      cpu.vector_bits, hardware.l1_bytes, hardware.l2_bytes);
  return fmt::format("{} cores={} {:08x}", cpu.name, hardware.cores, digest(all) >> 32U);
}

std::string target_key(const target::GpuTarget& target) {
  if (target.vta) return target.name() + (target.vta->uses_virtual_threads ? "" : " without virtual threads");
  const std::string limits = fmt::format("{} {} {} {}", target.threads, target.shared_bytes, target.warp_size,
                                         target.rounds_to_tf32);
  return fmt::format("{} multiprocessors={} {:08x}", target.name(), target.multiprocessors,
                     digest(limits) >> 32U);
}

std::string to_line(const Record& record) {
  Json json{{"version", kRecordVersion}, {"kind", kKindNames.at(static_cast<size_t>(record.kind))},
            {"kernel", record.kernel},   {"target", record.target},
            {"name", record.name},       {"time", record.time},
            {"device", record.device}};
  if (record.kind == Record::Kind::Failure) {
    json["stage"] = record.failure.stage;
    json["message"] = record.failure.message;
    json["backtrace"] = record.failure.backtrace;
  } else {
    json["ratio"] = record.ratio;
    json["seconds"] = record.seconds;
  }
  json["estimate"] = record.estimate;
  json["choices"] = record.choices;
  json["schedule"] = record.schedule;
  return compact_text(json);
}

double time_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Record parse_record(std::string_view line) {
  if (line.size() > kLongestLine) throw invalid_input("it is longer than {} bytes", kLongestLine);
  try {
    return read(parse_json<Json>(line, kDeepestNesting));
  } catch (const Json::parse_error&) {
    throw invalid_input("it is torn, or is not JSON");
  } catch (const Json::exception& error) {
    throw invalid_input("{}", reason_of(error));
  }
}

}  // namespace tilery::records
