#include "loop/locate.h"

#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/suggest.h"

namespace tilery::loop {
namespace {

void search(Location here, const std::function<bool(const Stmt&)>& wanted, std::vector<Location>& found) {
  Stmt& stmt = *here.stmt;
  if (wanted(stmt)) found.push_back(here);
  if (For* loop = stmt.as<For>()) here.loops.push_back(loop);
  for (Body* body : bodies_of(stmt)) {
    for (Stmt& inner : *body) search({&inner, here.loops, here.root}, wanted, found);
  }
}

}  // namespace

std::vector<Location> locate_all(Body& body, const std::function<bool(const Stmt&)>& wanted) {
  std::vector<Location> found;
  for (size_t root = 0; root < body.size(); ++root) search({&body[root], {}, root}, wanted, found);
  return found;
}

std::vector<Location> locate_blocks(Body& body) {
  return locate_all(body, [](const Stmt& stmt) { return stmt.as<Block>() != nullptr; });
}

std::vector<Location> locate_readers(Body& body, const Buffer& buffer) {
  return locate_all(body, [&](const Stmt& stmt) { return has(buffers_read_by(stmt), buffer); });
}

Location locate_loop(Body& body, std::string_view name) {
  const std::vector<Location> found = locate_all(
      body, [&](const Stmt& stmt) { return stmt.as<For>() && stmt.as<For>()->variable.name() == name; });
  if (!found.empty()) return found.front();
  std::vector<std::string> names;
  for_each_stmt(body, [&](Stmt& stmt) {
    if (const For* loop = stmt.as<For>()) names.push_back(loop->variable.name());
  });
  throw invalid_input("there is no loop named '{}'{}", name, suggestion(name, names));
}

Location locate_block(Body& body, std::string_view name) {
  const std::vector<Location> found = locate_all(
      body, [&](const Stmt& stmt) { return stmt.as<Block>() && stmt.as<Block>()->output.name() == name; });
  if (found.empty()) throw invalid_input("there is no block named '{}'", name);
  return found.front();
}

void bind_loops(expr::Analyzer& analyzer, std::span<For* const> loops) {
  for (const For* loop : loops) analyzer.bind(loop->variable, loop->extent);
}

std::vector<For*> perfect_nest(For& outermost) {
  std::vector<For*> nest{&outermost};
  while (nest.back()->body.size() == 1 && nest.back()->body[0].as<For>())
    nest.push_back(nest.back()->body[0].as<For>());
  return nest;
}

}  // namespace tilery::loop
