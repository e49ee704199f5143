#include "tune/partition/region_bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "driver/compilation.h"
#include "expr/scalar.h"
#include "expr/simplify.h"
#include "graph/printer.h"
#include "loop/schedule/choices.h"
#include "passes/pipeline.h"
#include "support/digest.h"
#include "support/lists.h"
#include "tune/child.h"
#include "tune/measure.h"

namespace tilery::tune {
namespace {

using Mode = driver::PartitionOptions::Mode;

constexpr int64_t kRoundsForRegion = 7;
constexpr int64_t kRoundsForModel = 21;
// Libraries round to TF32 in different ways.
constexpr double kToleranceInTf32 = 5e-3;

driver::CompileOptions for_measuring(driver::CompileOptions options) {
  options.progress = {};
  options.dump.clear();
  options.weights_file = nullptr;
  if (!options.partition.objects) options.partition.objects = std::make_shared<driver::ObjectCache>();
  return options;
}

// Of both signs, so that an activation shows. Wide integers may be positions.
runtime::Tensor random_tensor(DType type, std::span<const int64_t> shape, std::mt19937_64& random) {
  runtime::Tensor tensor(type, shape);
  std::uniform_real_distribution<double> real(-2, 2);
  const uint64_t mask = type != DType::Bool && size_in_bytes(type) == 1 && !is_storage_only(type) ? 0xff : 1;
  for (size_t offset = 0; offset < tensor.bytes().size(); offset += size_in_bytes(type)) {
    std::byte* address = &tensor.bytes()[offset];
    if (is_storage_only(type)) {
      *address = static_cast<std::byte>(random() & mask);
    } else {
      write_scalar(is_float(type) ? expr::make_real(type, real(random))
                                  : expr::make_integer(type, static_cast<int64_t>(random() & mask)),
                   address);
    }
  }
  return tensor;
}

driver::Cover cover_in(const std::vector<Assignment>& variant) {
  driver::Cover cover;
  for (const Assignment& choice : variant) cover.push_back({std::stoll(choice.kernel), choice.steps.at(0)});
  return cover;
}

}  // namespace

RegionBench::RegionBench(driver::ModelSource source, driver::CompileOptions options)
    : source_(std::move(source)),
      options_(for_measuring(std::move(options))),
      systems_{target::systems_of(options_.targets).front()},
      processors_(systems_.front(), options_),
      graph_(import_model(source_, options_)),
      partitioner_(std::make_unique<driver::Partitioner>(options_, systems_.front(), processors_.devices(),
                                                         driver::Linkage())) {
  const passes::Pins pins(graph_, processors_.devices());
  prepare(graph_, processors_.devices(), pins, {}, options_.ties);
  partitioner_->find_candidates(graph_, pins);
}

Job RegionBench::job_for_region(int64_t candidate, const std::optional<std::string>& variant) {
  Job job = job_for_model(variant ? driver::Cover{{candidate, *variant}} : driver::Cover());
  job.rounds = kRoundsForRegion;
  job.region = candidate;
  return job;
}

Job RegionBench::job_for_model(const driver::Cover& cover) {
  if (cover.empty()) return {};
  Job job{.variants = {{}}, .rounds = kRoundsForModel};
  for (const auto& [candidate, variant] : cover)
    job.variants[0].push_back({std::to_string(candidate), {variant}});
  return job;
}

std::map<std::string, int64_t> RegionBench::sizes_in(const Setup& setup) const {
  std::map<std::string, int64_t> sizes = setup.sizes;
  for (const auto& [name, input] : graph_.inputs) {
    const auto given = setup.inputs.find(name);
    if (given == setup.inputs.end() || given->second.shape().size() != input.shape().size()) continue;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (has(graph_.dims, input.shape()[axis]))
        sizes.emplace(input.shape()[axis].name(), given->second.shape()[axis]);
    }
  }
  for (const graph::Expr& dim : graph_.dims)
    sizes.emplace(dim.name(), static_cast<int64_t>(loop::typical(dim)));
  return sizes;
}

std::vector<int64_t> RegionBench::shape_at(const graph::Shape& shape, const Setup& setup) const {
  const std::map<std::string, int64_t> sizes = sizes_in(setup);
  std::vector<int64_t> numbers;
  for (const graph::Expr& size : shape) {
    expr::Substitution values;
    for (const graph::Expr& dim : variables_in(size))
      values[dim] =
          sizes.contains(dim.name()) ? sizes.at(dim.name()) : static_cast<int64_t>(loop::typical(dim));
    numbers.push_back(simplify(substitute(size, values)).as_integer().value_or(0));
  }
  return numbers;
}

std::string RegionBench::key_of(const driver::Candidate& candidate, const Setup& setup) const {
  const graph::Graph alone = extract(*candidate.flow, candidate.nodes());
  return fmt::format(
      "region {:016x}",
      digest(fmt::format("{} {} {} {} {}", to_string(alone), shape_at(alone.dims, setup), setup.threads,
                         options_.winograd, to_string(systems_.front().listed.front()))));
}

std::vector<int64_t> RegionBench::border_bytes(const driver::Candidate& candidate, const Setup& setup) const {
  const graph::Border border = candidate.flow->border_of(candidate.nodes());
  std::vector<int64_t> bytes;
  for (const graph::Value& value : concatenated(border.inputs, border.outputs)) {
    if (!value.is_weight())
      bytes.push_back(
          static_cast<int64_t>(runtime::byte_count(value.dtype(), shape_at(value.shape(), setup))));
  }
  return bytes;
}

File RegionBench::compile(const driver::ModelSource& source, const driver::Cover& cover,
                          const Poll& poll) const {
  driver::CompileOptions options = options_;
  options.partition.cover = cover;
  if (cover.empty()) options.partition.mode = Mode::Native;
  if (&source != &source_) options.pins.clear();
  if (poll) options.progress = [&](std::string_view, double) { poll(); };
  File artifact = File::in_memory("tilery-artifact");
  driver::Compilation(source, options, systems_, {}).write(artifact, {.cache = &cache_});
  return artifact;
}

File RegionBench::compile_alone(const driver::Candidate& candidate, const graph::Emitter& emit,
                                const Poll& poll) const {
  const driver::GraphSource alone = [&](const onnx::ImportOptions&) {
    return extract(*candidate.flow, candidate.nodes(), emit);
  };
  return compile(alone, {}, poll);
}

std::vector<File> RegionBench::build(const Job& job, const Poll& poll) const {
  const std::scoped_lock lock(fork_mutex());
  std::vector<File> artifacts;
  const driver::Candidate* alone = job.region < 0 ? nullptr : &partitioner_->candidates().at(job.region);
  // The reference comes last, since it is the less likely to fail.
  for (const std::vector<Assignment>& variant : job.variants) {
    const driver::Cover cover = cover_in(variant);
    artifacts.push_back(alone ? compile_alone(*alone, partitioner_->emitter_of(cover.at(0)), poll)
                              : compile(source_, cover, poll));
  }
  artifacts.push_back(alone ? compile_alone(*alone, {}, poll) : compile(source_, {}, poll));
  return artifacts;
}

Outcome RegionBench::measure(const Job& job, std::span<const File> artifacts, const Setup& setup,
                             const Poll& poll) const {
  const std::vector<target::GpuTarget>& gpus = systems_.front().gpus;
  Contest contest{std::make_shared<runtime::Artifact>(artifacts.back()),
                  artifacts.first(artifacts.size() - 1), !gpus.empty()};
  contest.has_same_kernels = false;
  contest.counts_only_calls = job.region >= 0;
  if (std::ranges::any_of(gpus, &target::GpuTarget::rounds_to_tf32)) contest.tolerance = kToleranceInTf32;

  Setup here = setup;
  here.sizes = sizes_in(setup);
  if (job.region >= 0) {
    const driver::Candidate& candidate = partitioner_->candidates().at(job.region);
    std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): runs must repeat
    here.inputs.clear();
    here.sizes.clear();
    for (const auto& [name, input] : extract(*candidate.flow, candidate.nodes()).inputs)
      here.inputs[name] = random_tensor(input.dtype(), shape_at(input.shape(), setup), random);
  }
  return tune::measure(contest, job, here, poll);
}

}  // namespace tilery::tune
