// The tuner's part of the module _compiler. Jobs, outcomes and artifacts cross as bytes, which Dask can
// carry.
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "api/boundary.h"
#include "compiler.h"
#include "runtime/rpc/handshake.h"
#include "support/duration.h"
#include "support/progress_bar.h"
#include "tune/measure.h"
#include "tune/partition/partition.h"
#include "tune/tuner.h"

namespace tilery::python {
namespace {

using namespace tune;
using runtime::rpc::pack;
using runtime::rpc::unpack;

void make_setup(Setup* self, const std::optional<std::string>& remote, const std::string& key, int threads,
                const std::map<std::string, api::Constant>& inputs,
                const std::map<std::string, int64_t>& sizes) {
  new (self) Setup(without_gil([&] {
    Setup setup{.remote = remote, .threads = threads, .sizes = sizes};
    if (remote) setup.connection.key = key.empty() ? runtime::rpc::find_key("") : std::string(trimmed(key));
    for (const auto& [name, given] : inputs) {
      const runtime::Tensor& tensor = setup.inputs[name] = {api::parse_dtype(given.dtype), given.shape};
      TILERY_ASSERT(tensor.bytes().size() == given.bytes.size());
      std::ranges::copy(bytes_of(given.bytes), tensor.bytes().begin());
    }
    return setup;
  }));
}

// It keeps the request, whose model it reads.
struct KeptBench {
  KeptBench(const Request& given, bool is_for_regions) : request(given) {
    without_gil([&] {
      if (is_for_regions) {
        bench = std::make_unique<RegionBench>(request.source, request.options);
      } else {
        bench = std::make_unique<Workbench>(request.source, request.options);
      }
    });
  }

  Request request;
  std::unique_ptr<Bench> bench;
};

// The artifacts of a job, or else its outcome.
nb::object build(const KeptBench& self, const nb::bytes& packed) {
  std::vector<std::string> artifacts;
  const std::optional<Outcome> failure = without_gil([&, text = view_of(packed)]() -> std::optional<Outcome> {
    const auto job = unpack<Job>(text);
    try {
      for (const File& artifact : self.bench->build(job, {})) artifacts.push_back(artifact.contents());
    } catch (const Error& error) {
      return failed(job, stage::kBuild, error);
    }
    return std::nullopt;
  });
  return failure ? nb::object(to_bytes(pack(*failure))) : to_list(artifacts);
}

// Returns the outcome, and whether the device failed.
nb::tuple measure_job(const KeptBench& self, const nb::bytes& job, const std::vector<nb::bytes>& artifacts,
                      const Setup& setup, const std::string& device) {
  std::vector<std::string_view> contents(artifacts.size());
  std::ranges::transform(artifacts, contents.begin(), view_of);
  Outcome outcome = without_gil([&, text = view_of(job)] {
    std::vector<File> files;
    for (const std::string_view bytes : contents)
      files.emplace_back(File::in_memory("tilery-artifact")).write(bytes_of(bytes));
    return self.bench->measure(unpack<Job>(text), files, setup, {});
  });
  outcome.device = device;
  return nb::make_tuple(to_bytes(pack(outcome)), outcome.failure.stage == stage::kDevice);
}

nb::bytes lost_job(const nb::bytes& job, const std::string& device, const std::string& message,
                   const std::string& backtrace) {
  Outcome outcome =
      failed(unpack<Job>(view_of(job)), stage::kDevice, Error(ErrorKind::InvalidInput, message, backtrace));
  outcome.device = device;
  return to_bytes(pack(outcome));
}

// A Fleet of _fleet.py.
class PythonMeasurer final : public Measurer {
 public:
  explicit PythonMeasurer(nb::handle fleet) : fleet_(fleet) {}

  size_t capacity() override {
    const nb::gil_scoped_acquire acquired;
    return nb::cast<size_t>(fleet_.attr("capacity")());
  }
  void submit(const Job& job) override {
    const nb::gil_scoped_acquire acquired;
    fleet_.attr("submit")(to_bytes(pack(job)));
  }
  Outcome next(const Poll& poll) override {
    while (true) {
      poll();
      const nb::gil_scoped_acquire acquired;
      if (const nb::object outcome = fleet_.attr("wait_briefly")(); !outcome.is_none())
        return unpack<Outcome>(string_of(outcome));
    }
  }
  void cancel() override {
    const nb::gil_scoped_acquire acquired;
    fleet_.attr("cancel")();
  }

 private:
  nb::handle fleet_;
};

// Returns the summary as JSON, as a table and as a plot.
std::tuple<std::string, std::string, std::string> search(const KeptBench& self, const Setup& setup,
                                                         const nb::dict& given,
                                                         const std::function<void(const std::string&)>& say,
                                                         nb::handle fleet) {
  SearchOptions options{
      string_of(given["db"]),
      nb::cast<double>(given["budget"]),
      nb::cast<double>(given["spent"]),
      nb::cast<std::optional<int64_t>>(given["trials"]),
      nb::cast<bool>(given["first_valid"]),
      without_gil([name = nb::cast<std::string>(given["search"])] { return parse_search(name); }),
      nb::cast<uint64_t>(given["seed"]),
      nb::cast<std::optional<double>>(given["timeout"])};
  ProgressBar bar;
  if (nb::cast<bool>(given["progress"]))
    options.on_progress = [&](const Summary& so_far) {
      bar.show(progress_text(so_far), so_far.seconds / so_far.budget);
    };
  options.on_message = [&](std::string_view message) {
    bar.erase();
    say(printable(message));
  };
  options.poll = check_signals;
  const auto& workbench = dynamic_cast<const Workbench&>(*self.bench);
  LocalMeasurer local(workbench, setup);
  PythonMeasurer remote(fleet);
  Measurer& measurer = fleet.is_none() ? static_cast<Measurer&>(local) : remote;
  const Summary summary = without_gil([&] {
    check_sizes(workbench.by_default()->manifest().entries.front(), setup);
    return tune::tune(workbench, measurer, options);
  });
  return {to_json(summary), to_table(summary), to_svg(summary)};
}

void partition(Request& self, const Setup& setup, const nb::bytes& database, nb::handle fleet) {
  driver::CompileOptions options = self.options;
  options.db = string_of(database);
  options.progress = [](std::string_view, double) { check_signals(); };
  PythonMeasurer measurer(fleet);
  self.options.partition = without_gil([&, has_fleet = !fleet.is_none()] {
    return has_fleet ? choose_partition(RegionBench(self.source, options), &measurer, setup, options.progress)
                     : choose_partition(self.source, options, setup);
  });
}

}  // namespace

void bind_tuning(nb::module_& module, nb::class_<Request>& request) {
  using namespace nb::literals;
  nb::class_<Setup>(module, "Setup")
      .def("__init__", make_setup, "remote"_a.none(), "key"_a, "threads"_a, "inputs"_a, "sizes"_a)
      .def("target", [](const Setup& self) { return without_gil([&] { return target_of(self); }); });
  request.def("choose_partition", partition, "setup"_a, "db"_a, "fleet"_a.none());
  nb::class_<KeptBench>(module, "Workbench")
      .def(nb::init<const Request&, bool>())
      .def("build", build)
      .def("measure", measure_job)
      .def("search", search, "setup"_a, "options"_a, "say"_a, "fleet"_a.none());
  module.def("lost_job", lost_job);
  module.def("parse_duration",
             [](const std::string& text) { return without_gil([&] { return parse_duration(text); }); });
}

}  // namespace tilery::python
