#include "backend/packing.h"

#include "expr/traverse.h"
#include "loop/schedule/choices.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery {

using namespace loop;

bool can_pack_when_compiling(const Function& function, const Block& factor) {
  if (!size_in_bytes(factor.output).as_integer()) return false;
  double stored = 0;
  for (const expr::Buffer& source : buffers_read_by(Stmt{factor})) {
    if (!has(function.constants, source)) return false;
    stored += typical(size_in_bytes(source));
  }
  auto is_used = [&](const Expr& dim) { return contains(factor.value, dim); };
  return stored > 0 && typical(size_in_bytes(factor.output)) <= stored &&
         std::ranges::none_of(function.dims, is_used);
}

std::string cache_second_factor(Schedule& schedule, const Block& product) {
  const Expr& factor = product.value.operand(1);
  const DType stored = without_cast(factor).dtype();
  const bool is_narrow = is_integer(factor.dtype()) && is_integer(stored) &&
                         size_in_bytes(stored) < size_in_bytes(factor.dtype());
  return schedule.cache_read(product.output.name(), 1, MemoryScope::Global, is_narrow);
}

}  // namespace tilery
