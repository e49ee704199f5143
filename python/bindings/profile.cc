// The profiler's part of the module _runtime.
#include "runtime.h"
#include "runtime/profile/papi.h"
#include "runtime/profile/profiler.h"

namespace tilery::python {
namespace {

using namespace runtime;

Metrics metrics_of(const nb::object& encoded) {
  Metrics metrics;
  for (const nb::handle item : encoded) {
    const std::string_view kind = nb::cast<const char*>(item[1]);
    Metric& metric = metrics[string_of(item[0])];
    if (kind == "string") metric = Metric::text(string_of(item[2]));
    if (kind == "count") metric = Metric::count(nb::cast<int64_t>(item[2]));
    if (kind == "microseconds") metric = Metric::duration(nb::cast<double>(item[2]));
    if (kind == "percent") metric = Metric::percent(nb::cast<double>(item[2]));
    if (kind == "ratio") metric = Metric::ratio(nb::cast<double>(item[2]));
  }
  return metrics;
}

// Calls an _Adapter of profiling.py, which the caller keeps alive.
class PythonCollector final : public Collector {
 public:
  explicit PythonCollector(nb::handle adapter) : adapter_(adapter) {}

  Metrics init(const CollectorContext& context) override {
    const nb::gil_scoped_acquire acquired;
    nb::list names;
    for (const std::string& device : context.devices) names.append(printable(device).c_str());
    return metrics_of(adapter_.attr("init")(names));
  }
  bool start(const std::string& device) override {
    const nb::gil_scoped_acquire acquired;
    return nb::cast<bool>(adapter_.attr("start")(printable(device).c_str()));
  }
  Metrics stop() override {
    const nb::gil_scoped_acquire acquired;
    return metrics_of(adapter_.attr("stop")());
  }
  void close() noexcept override {
    const nb::gil_scoped_acquire acquired;
    PyObject* result = PyObject_CallMethod(adapter_.ptr(), "close", nullptr);
    if (!result) PyErr_WriteUnraisable(adapter_.ptr());
    Py_XDECREF(result);
  }

 private:
  nb::handle adapter_;
};

// PAPI's collectors are copied, so that several threads may use one.
struct Options : ProfileOptions {
  Options(int warmup_runs, const nb::list& given)
      : ProfileOptions{.warmup = warmup_runs, .poll = SignalPoll()} {
    for (const nb::handle collector : given) {
      if (nb::isinstance<PapiCollector>(collector)) {
        owned.push_back(std::make_unique<PapiCollector>(nb::cast<const PapiCollector&>(collector)));
      } else {
        owned.push_back(std::make_unique<PythonCollector>(collector));
      }
      collectors.push_back(owned.back().get());
    }
  }

  std::vector<std::unique_ptr<Collector>> owned;
};

Report profile_model(const Runnable& model, const nb::list& inputs, int warmup, int runs, bool roofline,
                     const nb::list& collectors) {
  const NamedInputs named(inputs);
  Options options(warmup, collectors);
  options.runs = runs;
  options.roofline = roofline;
  return without_gil([&] { return model.profile(named.views_for(model), options); });
}

Report profile_one(const Runnable& model, const nb::bytes& function, const nb::list& inputs, int warmup,
                   const nb::list& collectors) {
  const NamedInputs named(inputs);
  const Options options(warmup, collectors);
  const std::string_view name = view_of(function);
  return {{without_gil([&] { return model.profile_function(name, named.views_for(model), options); })}};
}

template <std::string (*write)(const Report&)>
nb::bytes written(const Report& report) {
  return to_bytes(without_gil([&] { return write(report); }));
}

void bind_report(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_static("from_json",
                  [](const nb::bytes& json) {
                    return without_gil([text = view_of(json)] { return parse_report(text); });
                  })
      .def("table",
           [](const Report& self, bool sort, bool aggregate, bool sums) {
             return to_bytes(without_gil([&] { return to_table(self, {sort, aggregate, sums}); }));
           })
      .def("csv", written<to_csv>)
      .def("json", written<to_json>)
      .def("trace", written<to_trace>)
      .def("html", written<to_html>);
}

void bind_papi(nb::module_& module) {
  nb::class_<PapiCollector>(module, "PapiCollector")
      .def("__init__",
           [](PapiCollector* self, const nb::bytes& events) {
             without_gil([self, list = view_of(events)] { new (self) PapiCollector(split_events(list)); });
           })
      .def("warning", [](const PapiCollector& self) { return to_bytes(self.warning()); })
      .def("events", [](const PapiCollector& self) { return to_list(self.events()); });
}

}  // namespace

void bind_profiler(nb::module_& module) {
  bind_report(module);
  bind_papi(module);
  module.attr("max_profile_runs") = ProfileOptions::kMostRuns;
  module.def("profile", profile_model);
  module.def("profile_function", profile_one);
  module.def("check_function_name", [](const Runnable& model, const nb::bytes& function) {
    without_gil([&, name = view_of(function)] { check_function_name(model, name); });
  });
}

}  // namespace tilery::python
