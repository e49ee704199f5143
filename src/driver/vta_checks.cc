#include "driver/vta_checks.h"

#include <algorithm>

#include "backend/vta/operators.h"
#include "ops/integer.h"
#include "runtime/placement.h"
#include "support/error.h"

namespace tilery::driver {
namespace {

bool is_off_host(const passes::Group& kernel) { return !is_host(kernel.device); }

bool requantizes(const passes::Group& kernel) {
  return std::ranges::any_of(kernel.nodes, [](const graph::Node* node) {
    return node->op.as<vta::PackedConv>() || node->op.as<ops::Requantize>();
  });
}

}  // namespace

bool is_for_vta(const target::System& system) {
  const target::GpuTarget* usual = system.gpu_of(system.listed.front());
  return usual && usual->vta;
}

void require_work_for_vta(const std::vector<passes::Group>& groups,
                          const std::vector<std::string>& refusals) {
  if (any_kernel(groups, is_off_host)) return;
  if (!refusals.empty()) throw unsupported("no layer of this model can run on VTA: {}", refusals.front());
  throw unsupported(
      "nothing in this model is for VTA. Quantise a float model first, with `tilery quantize --scales "
      "power-of-two`; give a kernel of your own a schedule, such as Schedule.automatic(kernel, 'vta')");
}

void warn_of_ties(const std::vector<passes::Group>& groups, std::vector<std::string>& warnings) {
  if (!any_kernel(groups, requantizes)) return;
  warnings.emplace_back(
      "VTA rounds ties up, where ONNX rounds them to even; `--ties up` accepts that, and gives the same "
      "results on a CPU");
}

}  // namespace tilery::driver
