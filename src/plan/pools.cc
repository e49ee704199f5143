#include "plan/pools.h"

#include <algorithm>

#include "plan/memory.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tilery::plan {
namespace {

constexpr size_t kMostListed = 8;

// Something that needs memory.
struct Tenant {
  TensorId tensor = -1;
  const KernelCall* scratch_of = nullptr;
  bool is_visible = true;  // outside one call
  std::string maker;
};

// Numbers the steps in the order of the text.
class Liveness {
 public:
  Liveness(const Entry& entry, const Bounds& bounds, const std::vector<TensorId>& elsewhere)
      : entry_(entry), bounds_(bounds), elsewhere_(elsewhere) {
    walk(entry.scope);
    for (const NamedTensor& output : entry.outputs) use(output.tensor);
  }

  std::vector<Tenant> tenants;
  std::vector<Lifetime> lifetimes;

 private:
  void walk(const Scope& scope) {
    for (const Step& step : scope.steps) {
      maker_ = step.place;
      std::visit(Overloaded{[&](const auto& action) { walk(action); },
                            [&](const ReadSizes& read) { use(read.tensor); },
                            [&](const Transfer&) { throw internal_error("a transfer needs the runtime"); }},
                 step.action);
      ++now_;
    }
    use(scope.results);
  }

  void walk(const KernelCall& call) {
    maker_ = call.nodes.empty() ? call.symbol : "node " + in_quotes(call.nodes.front());
    for (const TensorId argument : call.arguments) use(argument, has(call.results, argument));
    if (call.scratch_bytes == 0) return;
    tenants.push_back({.scratch_of = &call, .is_visible = false, .maker = maker_});
    lifetimes.push_back({now_, now_, bounds_.most(call.scratch_bytes)});
  }

  void walk(const Branch& branch) {
    use(branch.results);
    for (const Scope& arm : branch.arms) {
      walk(arm);
      use(branch.results);
      ++now_;
    }
  }

  void walk(const Loop& loop) {
    use(loop.initial);
    use(loop.results);
    const int start = ++now_;
    walk(loop.body);
    // The next iteration needs again whatever came from outside.
    for (Lifetime& lifetime : lifetimes) {
      if (lifetime.first < start && lifetime.last >= start) lifetime.last = now_;
    }
    use(loop.results);
  }

  void use(const std::vector<TensorId>& tensors) {
    for (const TensorId tensor : tensors) use(tensor);
  }

  void use(TensorId id, bool is_visible = true) {
    id = entry_.owner_of(id);
    const Tensor& tensor = entry_.tensors[id];
    if (std::holds_alternative<Input>(tensor.source) || std::holds_alternative<Weight>(tensor.source) ||
        has(elsewhere_, id))
      return;
    const auto [position, is_new] = positions_.try_emplace(id, tenants.size());
    if (is_new) {
      tenants.push_back({.tensor = id, .is_visible = is_visible, .maker = maker_});
      lifetimes.push_back({now_, now_, bounds_.most_bytes(tensor)});
    }
    lifetimes[position->second].last = now_;
  }

  const Entry& entry_;
  const Bounds& bounds_;
  const std::vector<TensorId>& elsewhere_;
  std::map<TensorId, size_t> positions_;
  std::string maker_;
  int now_ = 0;
};

// The step at which the most is live, and how much that is.
std::pair<int, int64_t> peak_of(const Liveness& all, bool only_visible) {
  std::map<int, int64_t> changes;
  for (size_t i = 0; i < all.tenants.size(); ++i) {
    if (only_visible && !all.tenants[i].is_visible) continue;
    changes[all.lifetimes[i].first] += all.lifetimes[i].size;
    changes[all.lifetimes[i].last + 1] -= all.lifetimes[i].size;
  }
  std::pair<int, int64_t> peak;
  int64_t live = 0;
  for (const auto& [step, change] : changes) {
    live += change;
    if (live > peak.second) peak = {step, live};
  }
  return peak;
}

std::string largest_at_peak(const Entry& entry, const Bounds& bounds, const Liveness& all) {
  const int peak = peak_of(all, false).first;
  std::vector<size_t> live;
  for (size_t i = 0; i < all.tenants.size(); ++i) {
    if (all.lifetimes[i].first <= peak && peak <= all.lifetimes[i].last) live.push_back(i);
  }
  std::ranges::stable_sort(live, {}, [&](size_t i) { return -all.lifetimes[i].size; });
  std::string list;
  for (const size_t i : std::span(live).first(std::min(live.size(), kMostListed))) {
    const Tenant& tenant = all.tenants[i];
    std::string what = "working memory";
    if (tenant.is_visible) {
      std::vector<int64_t> shape;
      for (const expr::Expr& size : entry.tensors[tenant.tensor].shape) shape.push_back(bounds.most(size));
      what = fmt::format("{}{}", name_of(entry.tensors[tenant.tensor].dtype), shape_text(shape));
    }
    list += fmt::format("\n{:>12} bytes  {} of {}", all.lifetimes[i].size, what, tenant.maker);
  }
  return list;
}

}  // namespace

PoolLayout lay_out_pools(const Entry& entry, const Bounds& bounds, const std::vector<TensorId>& elsewhere,
                         std::vector<Pool> pools, int64_t alignment) {
  const Liveness all(entry, bounds, elsewhere);
  std::vector<int64_t> limits;
  for (const Pool& pool : pools) limits.push_back(pool.limit);
  const std::optional<SpreadLayout> spread = spread_over(all.lifetimes, limits, alignment);
  if (!spread) {
    throw unsupported(
        "the model does not fit {}; one pool would need {} bytes. The largest tensors that are live at its "
        "peak are:{}",
        limits_text(pools), lay_out_arena(all.lifetimes, alignment).size,
        largest_at_peak(entry, bounds, all));
  }

  PoolLayout layout{.pools = std::move(pools), .live_bytes = peak_of(all, true).second};
  for (size_t i = 0; i < layout.pools.size(); ++i) layout.pools[i].size = spread->sizes[i];
  for (size_t i = 0; i < all.tenants.size(); ++i) {
    const Tenant& tenant = all.tenants[i];
    (tenant.scratch_of ? layout.scratch[tenant.scratch_of] : layout.tensors[tenant.tensor]) = {
        spread->arenas[i], spread->offsets[i]};
  }
  return layout;
}

std::string limits_text(const std::vector<Pool>& pools) {
  return fmt::format("the pool{} {}", pools.size() == 1 ? "" : "s", comma_list(pools, [](const Pool& pool) {
                       return fmt::format("'{}' ({} bytes)", pool.name, pool.limit);
                     }));
}

}  // namespace tilery::plan
