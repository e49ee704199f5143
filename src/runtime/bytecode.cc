// The instruction set, and the plan's binary form.
#include "runtime/bytecode.h"

#include <iterator>

#include "runtime/codec.h"

namespace tilery::runtime {
namespace {

constexpr BinaryFormat kPlanFormat{"the plan", "TLYP", kPlanVersion};

// In the order of the enumeration.
constexpr OpcodeInfo kOpcodes[] = {
    {"add", "Rrr"},        {"sub", "Rrr"},   {"mul", "Rrr"},    {"floor_div", "Rrr"}, {"floor_mod", "Rrr"},
    {"min", "Rrr"},        {"max", "Rrr"},   {"equal", "Rrr"},  {"less", "Rrr"},      {"less_equal", "Rrr"},
    {"and", "Rrr"},        {"or", "Rrr"},    {"xor", "Rrr"},    {"constant", "Rn"},   {"select", "Rrrr"},
    {"input_size", "Rin"}, {"assert", "rm"}, {"reserve", "pr"}, {"place", "Bpr"},     {"input", "Bi"},
    {"weight", "Bw"},      {"output", "Bo"}, {"copy", "bbr"},   {"call", "sr"},       {"load", "Rbn"},
    {"move", "Rr"},        {"bind", "Bb"},   {"extend", "pr"},  {"jump", "l"},        {"jump_unless", "rl"},
};
static_assert(std::size(kOpcodes) == kOpcodeCount);

}  // namespace

auto fields_of(RecordOf<Plan> auto& plan) {
  return std::tie(plan.kernels, plan.functions, plan.devices, plan.default_device);
}
auto fields_of(RecordOf<Kernel> auto& kernel) {
  return std::tie(kernel.symbol, kernel.backend, kernel.launches);
}
auto fields_of(RecordOf<Launch> auto& launch) {
  return std::tie(launch.grid, launch.buffers, launch.has_checks);
}
auto fields_of(RecordOf<VirtualDevice> auto& device) {
  return std::tie(device.kind, device.index, device.scope, device.code);
}
auto fields_of(RecordOf<Function> auto& function) {
  return std::tie(function.register_count, function.buffer_count, function.pool_count, function.messages,
                  function.sites, function.code, function.buffer_devices, function.pool_devices);
}
auto fields_of(RecordOf<CallSite> auto& site) {
  return std::tie(site.kernel, site.buffer_count, site.checks, site.nodes, site.results, site.device,
                  site.is_external);
}
auto fields_of(RecordOf<CallResult> auto& result) {
  return std::tie(result.buffer, result.dtype, result.bytes);
}

const OpcodeInfo& info_of(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

char operand_kind(const Function& function, const Instruction& instruction, size_t position) {
  const std::string_view fixed = info_of(instruction.opcode).operands;
  if (position < fixed.size()) return fixed[position];
  const bool is_argument = instruction.opcode == Opcode::Call &&
                           position - fixed.size() < function.sites[instruction.operands[0]].buffer_count;
  return is_argument ? 'b' : 'r';
}

std::string to_string(const VirtualDevice& device) {
  return fmt::format("{}{}{}", device.kind, device.index,
                     device.scope == VirtualDevice().scope ? "" : "@" + device.scope);
}

std::string serialize(const Plan& plan) { return encode(kPlanFormat, plan); }

Plan parse_plan(Bytes bytes) { return decode<Plan>(kPlanFormat, bytes); }

}  // namespace tilery::runtime
