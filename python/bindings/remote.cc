// The part of the module _runtime that reaches other machines.
#include <nanobind/stl/shared_ptr.h>

#include "runtime.h"
#include "runtime/rpc/connection.h"
#include "runtime/rpc/handshake.h"

namespace tilery::python {
namespace {

using namespace runtime::rpc;

std::shared_ptr<Connection> connect(const nb::bytes& remote, const nb::bytes& key, const nb::bytes& key_file,
                                    double timeout) {
  return without_gil([&, name = view_of(remote), given = view_of(key), file = string_of(key_file)] {
    const ConnectOptions options{given.empty() ? find_key(file) : std::string(trimmed(given)),
                                 Seconds(timeout), SignalPoll()};
    return std::make_shared<Connection>(name, options);
  });
}

nb::tuple machine(const Connection& self) {
  const auto& [offered, cores, l1_bytes, l2_bytes] = self.machine();
  return nb::make_tuple(to_bytes(offered.architecture), to_list(offered.features), offered.vector_bits, cores,
                        l1_bytes, l2_bytes);
}

}  // namespace

void bind_remote(nb::module_& module) {
  nb::class_<Connection>(module, "Connection")
      .def_static("open", connect)
      .def("machine", machine)
      .def("close", [](Connection& self) { without_gil([&] { self.close(); }); });
}

}  // namespace tilery::python
