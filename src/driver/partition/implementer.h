// Asks back ends for their modules, checks them, and turns them into nodes.
#pragma once

#include <mutex>

#include "backend/external/description.h"
#include "backend/external/selection.h"
#include "driver/journal.h"
#include "graph/external.h"
#include "graph/subgraph.h"

namespace tilery::driver {

// Compiles each source once. Threads may share it.
class ObjectCache {
 public:
  std::shared_ptr<const std::string> object_of(const api::backends::Source& source, const native::Cpu& cpu);

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const std::string> object;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

// How external functions get into the program.
struct Linkage {
  std::string prefix;         // of their names
  bool is_by_caller = false;  // of emitted C, so there are only loops and driver calls
};

class Implementer {
 public:
  struct Implementation {
    const external::Selected* selected;
    api::backends::Region region;
    api::backends::Module module;
    std::string place;                                // for messages
    std::shared_ptr<const graph::ExternalCode> code;  // once it is compiled

    // Changes with the module's code.
    uint64_t digest() const;
  };

  Implementer(const target::System& system, Linkage linkage, std::shared_ptr<ObjectCache> objects);

  // These three throw errors that name the back end. Equal regions have one implementation.
  Implementation& implement(const graph::Dataflow& flow, const external::Area& area,
                            const external::Selected& selected, const std::string& variant);
  // Different ones may be compiled at once.
  void compile(Implementation& implementation) const;
  // Once it is compiled.
  graph::Emitter emitter(const Implementation& implementation, const graph::Dataflow& flow,
                         const external::Area& area) const;

 private:
  void check(const Implementation& implementation) const;
  graph::Values add_loops(graph::Builder& g, const Implementation& implementation,
                          const graph::Values& inputs) const;
  graph::External linked(graph::External driver_call, const Implementation& implementation) const;

  const target::System& system_;
  Linkage linkage_;
  std::shared_ptr<ObjectCache> objects_;
  std::map<std::string, Implementation> implementations_;
};

}  // namespace tilery::driver
